"""The frames that make up one volume."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydicom.dataset import Dataset

from ....core.scan import frame_digest
from .elements import code, whole
from .frames import SAME_SLICE_MM, Frame

_ENOUGH_COVER_MM = 160.0


@dataclass(frozen=True, eq=False)
class Stack:
    """Parallel frames of one series, in order along their normal, without doubles."""

    frames: list[Frame]
    passes: tuple[int, int] = (1, 1)
    """Which of its series' passes over the patient it is, and of how many."""

    @classmethod
    def of(cls, frames: list[Frame]) -> "Stack":
        normal = frames[0].normal

        def rank(frame: Frame) -> tuple[float, ...]:
            """At one place, the first acquisition wins, and of two copies the larger, as likelier to be whole."""
            numbers = (whole(frame.header, name) for name in ("AcquisitionNumber", "InstanceNumber"))
            return (round(frame.origin_mm @ normal, 2), *numbers, -frame.file.member.size)

        ordered = sorted(frames, key=rank)
        apart = np.diff([frame.origin_mm @ normal for frame in ordered], prepend=-np.inf) > SAME_SLICE_MM
        return cls([frame for frame, kept in zip(ordered, apart, strict=True) if kept])

    @property
    def header(self) -> Dataset:
        return self.frames[0].header

    @cached_property
    def key(self) -> str | None:
        """A digest of the UIDs of its study, series and images, if they have any."""
        images = sorted({code(frame.header, "SOPInstanceUID") for frame in self.frames})
        series = code(self.header, "SeriesInstanceUID")
        return frame_digest(" ".join([code(self.header, "StudyInstanceUID"), series, *images])) if series else None

    @cached_property
    def positions_mm(self) -> np.ndarray:
        return np.array([frame.origin_mm for frame in self.frames]) @ self.frames[0].normal

    @property
    def step_mm(self) -> float:
        return float(np.median(np.diff(self.positions_mm))) if len(self.frames) > 1 else 0.0

    @property
    def number(self) -> int:
        return series_number(self.header)

    @property
    def description(self) -> str:
        """Its number and size, and nothing that could identify a patient."""
        sizes = dict.fromkeys(
            f"{plane.shape[0]} x {plane.shape[1]}, {plane.spacing_mm[0]:.3g} x {plane.spacing_mm[1]:.3g}"
            for plane in (self.frames[0].plane, self.frames[-1].plane)
        )
        which = ", pass {} of {}".format(*self.passes) if self.passes[1] > 1 else ""
        assumed = "; the step and order of its frames are assumed" if self.frames[0].assumed else ""
        size = f"{len(self.frames)} slices of {' and '.join(sizes)} x {self.step_mm:.3g} mm"
        return f"series {self.number}{which} ({size}{assumed})"

    def merit(self) -> tuple[float, ...]:
        """Prefer CT, then enough cover, then slices up to 1.5 mm, then an original, the first pass, and more slices."""
        plane = self.frames[0].plane
        cover_mm = min(np.ptp(self.positions_mm), *(plane.spacing_mm * plane.shape)[:2])
        return (
            code(self.header, "Modality") == "CT",
            round(min(cover_mm / _ENOUGH_COVER_MM, 1) * 4),
            -round(max(self.step_mm, 1.5), 1),
            "ORIGINAL" in code(self.header, "ImageType"),
            -self.passes[0],
            len(self.frames),
            -self.number,
        )


def series_number(header: Dataset) -> int:
    """0 if it has none."""
    return whole(header, "SeriesNumber")
