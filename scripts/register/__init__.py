"""Laying one head over another: paired scans, change over time, the atlas and the average head."""
