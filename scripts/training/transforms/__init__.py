"""Patches are drawn from prepared cases, and augmented."""
