"""Carrying a CT's labels onto the same patient's CBCT."""
