"""The slice viewer that the report and the review page share: its data here, and its browser code in ``browser/``."""
