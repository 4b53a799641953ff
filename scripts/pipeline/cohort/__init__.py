"""Running over a cohort: finding its scans, giving each its case, and bringing that case up to date."""
