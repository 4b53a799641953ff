"""Thin interfaces to the one pipeline."""
