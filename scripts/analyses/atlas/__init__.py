"""Multi-atlas segmentation, and the average head."""
