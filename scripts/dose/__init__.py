"""The radiation dose that the muscles receive."""
