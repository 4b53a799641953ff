"""The user's word on where a scan's three axes point. It imports nothing heavy, so a bad one is refused at once."""

from .errors import SettingError

_PAIRS = ("RL", "AP", "SI")
"""The positive and the negative direction of each axis of patient space."""


def as_axes(text: object) -> str:
    """Three capitals such as ``LPS``: for each axis of a scan, the way in which its index grows."""
    letters = str(text).strip().upper()
    if len(letters) != len(_PAIRS) or not all(set(pair) & set(letters) for pair in _PAIRS):
        raise SettingError(
            f"axes must be three letters, one each of L or R, A or P, and S or I, such as LPI, not {text!r}"
        )
    return letters
