"""The MONAI Label app, for correcting and training from 3D Slicer."""
