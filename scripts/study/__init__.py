"""A validation study: statistics over methods, observers and doses."""
