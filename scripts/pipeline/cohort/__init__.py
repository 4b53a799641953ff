"""Many scans at a time: finding them, and keeping their results safe in an output folder."""
