"""Importing the pipeline quickly."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """Keep what a block imports out of the garbage collector's sight.

    The libraries' objects are never freed. Scanning them again and again, and once more on exit, would add half
    to the time of importing them.
    """
    known = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > known:
            gc.freeze()
        gc.enable()
