"""Radiation dose to the muscles."""
