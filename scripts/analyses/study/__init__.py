"""The statistics of a validation study."""
