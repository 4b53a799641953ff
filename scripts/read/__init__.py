"""Step 1: files become scans and label maps."""
