"""The parts of a training step and of a run that MONAI's engine lacks."""
