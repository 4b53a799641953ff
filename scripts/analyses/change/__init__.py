"""Change between two scans of one patient."""
