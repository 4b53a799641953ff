"""The networks, and the weights file that holds them."""
