"""What is done with masks once they are made."""
