"""Comparison of masks with reference labels."""
