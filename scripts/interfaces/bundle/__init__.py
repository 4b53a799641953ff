"""The pipeline as MONAI transforms, evaluators and handlers."""
