"""Step 3: the muscles are scored in the box and drawn on the scan's own grid."""
