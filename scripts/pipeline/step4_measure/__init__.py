"""Volumes, sizes and densities."""
