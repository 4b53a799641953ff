"""Looking through, correcting and signing off a cohort in the browser."""
