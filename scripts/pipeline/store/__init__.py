"""The store of cases: their records, masks and tables in an output folder, and the one way to write there."""
