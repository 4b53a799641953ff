"""Masks, DICOM objects, meshes and tables."""
