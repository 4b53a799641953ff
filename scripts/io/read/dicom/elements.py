"""Values from a header, however they were written. One that makes no sense counts as absent, so none raises."""

import math
import re
import struct
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.tag import BaseTag, Tag

PARSE_ERRORS = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, OverflowError),
    *(struct.error, BytesLengthException, InvalidDicomError),
)
"""What pydicom raises on damaged bytes, which it parses only when a value is asked for."""

_BINARY_NUMBERS = {"US", "SS", "UL", "SL", "FL", "FD"}
_LARGEST = 1e10


def value(dataset: Dataset, keyword: str) -> Any:
    """An element's value as pydicom reads it, or None."""
    with suppress(*PARSE_ERRORS):
        return dataset[_entry(keyword)[0]].value
    return None


def items(dataset: Dataset, *keywords: str) -> list[Dataset]:
    """The items of a sequence or, with more keywords, those of the sequences within it."""
    found = [dataset]
    for keyword in keywords:
        sequences = (value(each, keyword) for each in found)
        found = [item for sequence in sequences if isinstance(sequence, Sequence) for item in sequence]
    return found


def text(dataset: Dataset, keyword: str) -> str:
    """An element as it is written, a byte to a letter. Backslashes part several values."""
    tag, binary = _entry(keyword)
    with suppress(*PARSE_ERRORS):
        element: Any = dataset.get_item(tag)
        if isinstance(element, RawDataElement) and (binary or element.VR in _BINARY_NUMBERS):
            element = dataset[tag]
        stored = None if element is None else element.value
        if isinstance(stored, bytes):
            return stored.decode("latin-1").strip("\0 ")
        if stored is not None and not isinstance(stored, Sequence):
            return "\\".join(map(str, stored if isinstance(stored, MultiValue | list) else [stored])).strip()
    return ""


def code(dataset: Dataset, keyword: str) -> str:
    """A UID, or a Code String in capitals."""
    return text(dataset, keyword).upper()


def numbers(dataset: Dataset, keyword: str) -> np.ndarray:
    """An element's numbers, which may have decimal commas.

    They are parsed here, since pydicom makes an object of each, which takes seconds for a structure set.
    """
    try:
        values = np.array(text(dataset, keyword).replace(",", ".").rstrip("\\").split("\\"), float)
    except ValueError:
        return np.empty(0)
    return values if (np.abs(values) < _LARGEST).all() else np.empty(0)


def number(dataset: Dataset, keyword: str) -> float | None:
    with suppress(ValueError):
        first = float(text(dataset, keyword).replace(",", ".").partition("\\")[0])
        return first if abs(first) < _LARGEST else None
    return None


def whole(dataset: Dataset, keyword: str) -> int:
    """A whole number, or 0."""
    return int(number(dataset, keyword) or 0)


def acquisition_seconds(header: Dataset) -> float:
    """The seconds from midnight to an image's acquisition; NaN if it gives no time."""
    time = text(header, "AcquisitionDateTime")[8:] or text(header, "AcquisitionTime")
    found = re.match(r"(\d\d):?(\d\d):?(\d\d)?", time, re.ASCII)
    return 3600 * int(found[1]) + 60 * int(found[2]) + int(found[3] or 0) if found else math.nan


@cache
def _entry(keyword: str) -> tuple[BaseTag, bool]:
    """A keyword's tag, and whether it stores binary numbers."""
    return Tag(keyword), dictionary_VR(keyword)[:2] in _BINARY_NUMBERS
