"""The last step: results become files."""
