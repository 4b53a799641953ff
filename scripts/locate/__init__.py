"""Step 2: the jaws are found, and their box is brought to the network's grid and grey scale."""
