"""The frames that make up one volume."""

from dataclasses import dataclass

import numpy as np
from pydicom.dataset import Dataset

from ....core.scan import frame_digest
from .elements import code
from .frames import SAME_SLICE_MM, Frame

_ENOUGH_COVER_MM = 160.0


@dataclass(frozen=True, eq=False)
class Stack:
    """The parallel, equally sized frames of one series, in order along their normal, without doubles."""

    frames: list[Frame]

    @classmethod
    def of(cls, frames: list[Frame]) -> "Stack":
        normal = frames[0].normal

        def rank(frame: Frame) -> tuple[float, ...]:
            """At one place, the first acquisition wins, and of two copies the larger, as likelier to be whole."""
            numbers = (int(frame.header.get(name) or 0) for name in ("AcquisitionNumber", "InstanceNumber"))
            return (round(frame.origin_mm @ normal, 2), *numbers, -frame.member.size)

        ordered = sorted(frames, key=rank)
        apart = np.diff([frame.origin_mm @ normal for frame in ordered], prepend=-np.inf) > SAME_SLICE_MM
        return cls([frame for frame, kept in zip(ordered, apart, strict=True) if kept])

    @property
    def header(self) -> Dataset:
        return self.frames[0].header

    @property
    def key(self) -> str | None:
        """A digest of the UIDs of its study, series and images, if they have any."""
        images = sorted({code(frame.header, "SOPInstanceUID") for frame in self.frames})
        series = code(self.header, "SeriesInstanceUID")
        return frame_digest(" ".join([code(self.header, "StudyInstanceUID"), series, *images])) if series else None

    @property
    def positions_mm(self) -> np.ndarray:
        return np.array([frame.origin_mm for frame in self.frames]) @ self.frames[0].normal

    @property
    def number(self) -> int:
        return int(self.frames[0].header.get("SeriesNumber") or 0)

    @property
    def description(self) -> str:
        """Its number and size, and nothing that could identify a patient."""
        plane, step_mm = self.frames[0].plane, np.median(np.diff(self.positions_mm))
        return (
            f"series {self.number} ({len(self.frames)} slices of {plane.shape[0]} x {plane.shape[1]}, "
            f"{plane.spacing_mm[0]:.3g} x {plane.spacing_mm[1]:.3g} x {step_mm:.3g} mm)"
        )

    def merit(self) -> tuple[float, ...]:
        """Prefer CT, then enough cover, then slices up to 1.5 mm, then an original, then more of them."""
        header, positions = self.frames[0].header, self.positions_mm
        cover_mm = min(np.ptp(positions), *(self.frames[0].plane.spacing_mm * self.frames[0].plane.shape)[:2])
        return (
            header.get("Modality") == "CT",
            round(min(cover_mm / _ENOUGH_COVER_MM, 1) * 4),
            -round(max(float(np.median(np.diff(positions))), 1.5), 1),
            "ORIGINAL" in (header.get("ImageType") or ()),
            len(positions),
            -self.number,
        )
