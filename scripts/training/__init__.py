"""What configs/train.json is made of."""
