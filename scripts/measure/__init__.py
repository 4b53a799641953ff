"""Step 5: masks become numbers."""
