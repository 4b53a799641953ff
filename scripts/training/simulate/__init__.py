"""Simulated scans: dental CBCT made from CT, and deformed copies of a head."""
