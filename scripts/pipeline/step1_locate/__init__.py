"""The jaws are found, and their box is brought to the network's grid and intensity scale."""
