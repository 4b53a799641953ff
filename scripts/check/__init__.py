"""Step 4: every mask is checked against what is known of the anatomy."""
