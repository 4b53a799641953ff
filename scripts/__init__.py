"""Outlines and measures the muscles of mastication on head CT and dental CBCT.

The names below are the Python API. They are imported on first use, so that ``mastiseg --help`` is instant.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.errors import InputError, MastisegError, NoJawsError, OutputError, SettingError, WeightsError
from .core.options import Options
from .core.structures import MUSCLES, Muscle
from .version import __version__

if TYPE_CHECKING:
    from .interfaces.api import (
        FailedChecksError,
        Scan,
        Segmentation,
        Segmenter,
        compare_folders,
        load,
        measurements,
        measures,
        read_labels,
        read_scan,
        segment,
        segment_all,
    )

# PyTorch then asks Linux for huge pages, as numpy does. Faulting in small ones takes a third of the network's time.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

__all__ = [
    "MUSCLES",
    "FailedChecksError",
    "InputError",
    "MastisegError",
    "Muscle",
    "NoJawsError",
    "Options",
    "OutputError",
    "Scan",
    "Segmentation",
    "Segmenter",
    "SettingError",
    "WeightsError",
    "__version__",
    "compare_folders",
    "load",
    "measurements",
    "measures",
    "read_labels",
    "read_scan",
    "segment",
    "segment_all",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".interfaces.api", __name__), name)
