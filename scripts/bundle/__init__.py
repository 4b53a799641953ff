"""The MONAI bundle's door to the pipeline."""
