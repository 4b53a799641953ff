"""The command line. Commands import what they need only when they run, so help and mistakes cost no time."""

from .main import main

__all__ = ["main"]
