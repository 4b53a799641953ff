"""Values from a header, however they were written. One that makes no sense counts as absent."""

import math
import re
from typing import Any

import numpy as np
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue


def numbers(dataset: Dataset, keyword: str) -> np.ndarray:
    """The values of an element that stores numbers as text, with decimal points or commas."""
    try:
        # Parsed here, since pydicom makes an object of each number, which takes seconds for a structure set.
        values = np.array(_stored_text(dataset, keyword).replace(",", ".").split("\\"), float)
    except ValueError:
        return np.empty(0)
    return values if np.isfinite(values).all() else np.empty(0)


def number(dataset: Dataset, keyword: str) -> float | None:
    values = numbers(dataset, keyword)
    return float(values[0]) if values.size else None


def whole(dataset: Dataset, keyword: str) -> int:
    """The value of an Integer String, or 0."""
    value = number(dataset, keyword) or 0
    return int(value) if abs(value) < 1 << 31 else 0


def code(dataset: Dataset, keyword: str) -> str:
    """A UID, or a Code String in capitals. Backslashes part several values."""
    return _stored_text(dataset, keyword).upper()


def seconds(time: str) -> float:
    """The seconds since midnight of a time, as HHMMSS or with colons; NaN if it is none."""
    found = re.match(r"(\d\d):?(\d\d):?(\d\d)?", time, re.ASCII)
    return 3600 * int(found[1]) + 60 * int(found[2]) + int(found[3] or 0) if found else math.nan


def _stored_text(dataset: Dataset, keyword: str) -> str:
    element: Any = dataset.get_item(keyword) if keyword in dataset else None
    value = None if element is None else element.value
    if isinstance(element, RawDataElement) or isinstance(value, bytes):
        return (value or b"").decode("latin-1").strip("\0 ")
    values = value if isinstance(value, MultiValue | list) else [] if value is None else [value]
    return "\\".join(map(str, values)).strip()
