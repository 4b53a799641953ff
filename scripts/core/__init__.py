"""The types that every other part shares, and all that knows about grids."""
