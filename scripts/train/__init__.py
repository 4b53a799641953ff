"""Training: the parts that the recipes in configs/ are made of."""
