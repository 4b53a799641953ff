"""Statistics over groups of patients."""
