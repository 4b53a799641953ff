"""What a weights file says of itself: all that is needed to build its networks and to feed them."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from torch import Tensor

from ..core.errors import SettingError


@dataclass(frozen=True)
class Window:
    """The intensities in HU that a network sees, and the range that they become, as in ScaleIntensityRanged."""

    a_min: float
    a_max: float
    b_min: float = -1.0
    b_max: float = 1.0
    clip: bool = True

    def __post_init__(self) -> None:
        ends = (self.a_min, self.a_max, self.b_min, self.b_max)
        if not all(isinstance(end, int | float) for end in ends) or not (ends[0] < ends[1] and ends[2] < ends[3]):
            raise SettingError(f"a_min, a_max, b_min and b_max must be two rising ranges, not {ends}")

    def __call__(self, image_hu: Tensor) -> Tensor:
        scaled = (image_hu - self.a_min).div_(self.a_max - self.a_min).mul_(self.b_max - self.b_min).add_(self.b_min)
        return scaled.clamp_(self.b_min, self.b_max) if self.clip else scaled


@dataclass(frozen=True)
class Part:
    """One network of a model."""

    network: str
    """The name of a class of ours, or of one in ``monai.networks.nets``."""
    arguments: dict[str, Any]
    spacing_mm: float
    window: Window
    patch_size: list[int] | None = None
    """The size of the sliding window that it runs in; None if it takes a whole box at once."""


@dataclass(frozen=True)
class Description:
    structures: list[str]
    """The names of the outliner's classes, after the background."""
    calibrate: bool
    """Whether the outliner's input is first brought to HU from the scan's own content."""
    outliner: Part
    finder: Part
    landmarker: Part | None = None
    """Weights without one use the shipped one."""

    @property
    def parts(self) -> dict[str, Part]:
        return {name: part for name, part in vars(self).items() if isinstance(part, Part)}

    def to_json(self) -> str:
        return json.dumps({name: fact for name, fact in asdict(self).items() if fact is not None}, sort_keys=True)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Description":
        facts = json.loads(text)
        for name, part in facts.items():
            if isinstance(part, dict):
                facts[name] = Part(window=Window(**part.pop("window")), **part)
        return cls(**facts)
