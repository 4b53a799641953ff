"""How the mandible moved between two visits, and what that does to each muscle."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.geometry import transform
from ...core.landmark_table import TYPICAL_MM
from ...core.structures import Muscle
from ..registration.mandible import chin_points, fit_bone, ramus_points
from .visit import Visit

MIN_SHIFT_MM = 2.0
"""An attachment that moves less than this changes no measure by more than its noise."""
_MIN_CORRELATION = 0.7
_LANDMARKS = {"ramus_right": "gonion_right", "ramus_left": "gonion_left", "chin": "menton"}
_RIGHT_ATTACHMENTS_MM = {
    "masseter": ((55, 14, 6), (48, 0, -38)),
    "temporalis": ((56, -5, 50), (42, 12, -2)),
    "lateral_pterygoid": ((27, 4, 2), (48, -18, 10)),
    "medial_pterygoid": ((24, 0, -2), (40, -6, -36)),
}
"""The middle of each muscle's hold on the skull, and on the ramus, in the head's own frame."""


@dataclass(frozen=True)
class Movement:
    """How one part of the mandible moved against the skull. The shifts are those of gonion, or of menton."""

    part: str
    opening_deg: float
    """The turn about the axis from side to side; positive as the mouth opens."""
    rotation_deg: float
    shift_mm: float
    shift_right_mm: float
    shift_forward_mm: float
    shift_up_mm: float
    correlation: float


@dataclass(frozen=True, eq=False)
class Pull:
    """A muscle between the skull and a ramus that has moved."""

    origin_mm: np.ndarray
    insertion_mm: np.ndarray
    matrix: np.ndarray

    @property
    def shift_mm(self) -> float:
        return float(np.linalg.norm(transform(self.matrix, self.insertion_mm) - self.insertion_mm))

    @property
    def strain(self) -> float:
        """The shift over the muscle's span: about the most that it can stretch the muscle, or turn it in radians."""
        return self.shift_mm / float(np.linalg.norm(self.insertion_mm - self.origin_mm))

    def carried(self, points_mm: np.ndarray) -> np.ndarray:
        """Points of the muscle, which follow the ramus the more the nearer they lie to it."""
        span_mm = self.insertion_mm - self.origin_mm
        shares = ((points_mm - self.origin_mm) @ span_mm / (span_mm @ span_mm)).clip(0, 1)
        return points_mm + shares[:, None] * (transform(self.matrix, points_mm) - points_mm)


@dataclass(frozen=True, eq=False)
class Jaw:
    movements: list[Movement]
    """Those of the parts that both scans show, and that kept their shape."""
    pulls: dict[Muscle, Pull]

    @classmethod
    def between(cls, before: Visit, after: Visit, skulls: np.ndarray) -> "Jaw":
        """``skulls`` is the matrix from the earlier scan's patient space to the later one's."""
        fixed, from_head = before.skull, np.linalg.inv(before.skull.to_head)
        regions = (ramus_points(fixed, "right"), ramus_points(fixed, "left"), chin_points(fixed))
        shown = before.result.landmarks.points_mm if before.result.landmarks else {}
        movements, matrices = [], {}
        for (part, landmark), points_mm in zip(_LANDMARKS.items(), regions, strict=True):
            fit = fit_bone(fixed, after.skull, skulls, points_mm)
            if fit and fit.correlation >= _MIN_CORRELATION:
                matrix = matrices[part] = np.linalg.solve(skulls, fit.matrix)
                turn = Rotation.from_matrix(matrix[:3, :3]).as_rotvec(degrees=True) @ before.axes
                place_mm = shown.get(landmark, transform(from_head, TYPICAL_MM[landmark]))
                shift = transform(matrix - np.eye(4), place_mm) @ before.axes
                sizes = (-turn[0], np.linalg.norm(turn), np.linalg.norm(shift), *shift, fit.correlation)
                movements.append(Movement(part, *map(float, sizes)))
        pulls = {}
        for muscle in before.shapes:
            if (ramus := matrices.get(f"ramus_{muscle.side}")) is not None and muscle.kind in _RIGHT_ATTACHMENTS_MM:
                ends_mm = np.multiply(_RIGHT_ATTACHMENTS_MM[muscle.kind], [np.sign(muscle.centre_mm[0]), 1, 1])
                origin_mm, insertion_mm = transform(from_head, ends_mm)
                pulls[muscle] = Pull(origin_mm, insertion_mm, ramus)
        return cls(movements, pulls)

    @property
    def followed(self) -> bool:
        """Whether the movement of both rami is known."""
        return {"ramus_right", "ramus_left"} <= {each.part for each in self.movements}

    @property
    def moved(self) -> bool:
        return any(pull.shift_mm >= MIN_SHIFT_MM for pull in self.pulls.values())
