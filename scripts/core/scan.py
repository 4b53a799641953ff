"""A scan in memory, whatever file it came from."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .axes import as_axes
from .errors import InputError
from .geometry import Box, Grid, canonical, redirection

MAX_VOXELS = 1 << 31
MAX_EXTENT_MM = 3000.0
MAX_WIDTH_MM = 1000.0
MAX_VOXEL_MM = 12.0
MIN_SLICES = 4
CUT_SHORT = "it is cut short: its header claims more voxels than the file holds"


@dataclass(frozen=True, eq=False)
class Gap:
    """A stretch of a series whose slices are missing or broken, and were filled in by interpolation."""

    normal: np.ndarray
    span_mm: tuple[float, float]
    """The positions along ``normal`` of the good slices on either side; infinite at an end of the series."""
    description: str

    def touches(self, inside: np.ndarray, grid: Grid) -> bool:
        """Whether any voxel of a mask lies in the gap or on the slices that bound it."""
        positions = grid.to_patient(np.argwhere(inside)) @ self.normal
        return bool(((positions > self.span_mm[0] - 0.1) & (positions < self.span_mm[1] + 0.1)).any())


@dataclass(frozen=True, eq=False)
class Series:
    """The DICOM images that a scan was read from."""

    description: str
    headers: list[Any]
    """One pydicom dataset for each file, without its pixels."""
    frames: list[tuple[int, int]]
    """For each slice in order, its file in ``headers`` and its frame in that file, both from 0."""
    planes: list[Grid]
    """For each slice in order, a grid of (columns, rows, 1) at its own place in the header's space."""
    regridded: bool
    """Whether the slices were tilted or uneven, so that the scan lies on a new, orthogonal grid."""
    frame_of_reference: str | None = None
    slice_thickness_mm: float | None = None
    kernel: str | None = None
    contrast: bool | None = None
    """Whether a contrast agent was given; None if the header does not say."""


@dataclass(frozen=True, eq=False)
class Scan:
    """Voxels as they were stored, on their grid. An intensity is ``voxel * slope + intercept``."""

    voxels: np.ndarray
    grid: Grid
    slope: float = 1.0
    intercept: float = 0.0
    conventional_ct: bool = False
    """Whether it is known, from its header or the user's word, to be conventional CT in true HU."""
    series: Series | None = None
    gaps: tuple[Gap, ...] = ()
    nifti_header: Any = None
    """The header of a NIfTI file, whose geometry its mask repeats to the letter."""
    source: Path | None = None
    """The file, folder or zip that it was read from."""
    axes: str | None = None
    """The user's word on where its axes truly point. ``grid`` follows it, in place of the header."""
    to_header: np.ndarray = field(default_factory=lambda: np.eye(4))
    """The matrix from the space of ``grid`` to the header's, in which all files lie. It may mirror."""
    unknown_sides: str | None = None
    """Why its header does not say where left and right are, if that is so. It is then of no use without ``axes``."""
    stored_grid: Grid | None = None
    """For a canonical view, the grid with the axes in their stored order."""
    vouched_for: bool = False
    """Whether it is the user's word, and not only the header's, that it is conventional CT."""

    @property
    def header_grid(self) -> Grid:
        """The grid on which other programs show the file."""
        return self.grid.moved(self.to_header)

    @property
    def frame_of_reference(self) -> str | None:
        """The digest of the DICOM frame of reference, for a scan that came with one."""
        return self.series.frame_of_reference if self.series else None

    def intensities(self) -> np.ndarray:
        """The intensities as float32. Crop a large scan first."""
        return self.voxels.astype(np.float32) * np.float32(self.slope) + np.float32(self.intercept)

    def marked_conventional(self, conventional_ct: bool) -> "Scan":
        """The scan, marked as conventional CT if the user says that it is."""
        return replace(self, conventional_ct=True, vouched_for=True) if conventional_ct else self

    def with_axes(self, axes: str | None) -> "Scan":
        """The scan with its axes pointing as these three letters say. Without any, the header must say it."""
        if axes is None:
            if self.unknown_sides:
                raise InputError(
                    f"{self.unknown_sides}, so left and right cannot be known; if you know where its three axes "
                    "point, say so with --axes, such as --axes LPS"
                )
            return self
        turn = redirection(self.grid, letters := as_axes(axes))
        gaps = tuple(replace(gap, normal=turn[:3, :3] @ gap.normal) for gap in self.gaps)
        return replace(self, grid=self.grid.moved(turn), gaps=gaps, axes=letters, to_header=self.to_header @ turn.T)

    def crop(self, box: Box) -> "Scan":
        """A view of a part of the scan."""
        return replace(self, voxels=self.voxels[box], grid=self.grid.crop(box))

    def canonical(self) -> "Scan":
        """A view whose axes run nearest to right, front and up."""
        voxels, grid = canonical(self.voxels, self.grid)
        return replace(self, voxels=voxels, grid=grid, stored_grid=self.stored_grid or self.grid)

    def thinned(self, step_mm: float) -> "Scan":
        """A view of every n-th voxel along each axis, at most ``step_mm`` apart if the spacing allows."""
        steps = np.maximum(step_mm / self.grid.spacing_mm + 1e-3, 1)
        return self.crop(tuple(slice(None, None, int(step)) for step in steps))


def frame_digest(uid: str) -> str:
    """Stands for a frame of reference. It can be kept in a mask's header without giving the UID away."""
    return hashlib.sha256(uid.encode()).hexdigest()[:16]


def frames_differ(one: str | None, other: str | None) -> bool:
    """Whether two frames of reference are both known, and are not the same."""
    return bool(one and other and one != other)


def is_usable(grid: Grid) -> bool:
    """Whether its affine is finite, and spans a volume."""
    return bool(np.abs(grid.affine).max() < 1e9 and grid.voxel_ml > 1e-18 and abs(np.linalg.det(grid.axes)) > 0.1)


def require_usable_grid(grid: Grid, *, volumes: int = 1) -> None:
    """Refuse a grid that is not a volume or is past the limits. Readers call this before reading voxels."""
    shape = " x ".join(map(str, grid.shape))
    if len(grid.shape) > 3:
        raise InputError(f"it has {len(grid.shape)} dimensions ({shape}); one 3D volume is needed")
    if len(grid.shape) < 3 or min(grid.shape) < MIN_SLICES:
        raise InputError(f"it is a 2D image or too thin a slab ({shape}); a 3D volume is needed")
    if grid.size * volumes > MAX_VOXELS:
        raise InputError(f"it has {shape} voxels, and the limit is {MAX_VOXELS:,}")
    if not is_usable(grid):
        raise InputError("its header gives no usable voxel size or directions")
    _, width_mm, length_mm = np.sort(grid.spacing_mm * grid.shape)
    limits = {
        "its voxels {:,.3g} mm wide": (np.median(grid.spacing_mm), MAX_VOXEL_MM),
        "it {:,.0f} mm long": (length_mm, MAX_EXTENT_MM),
        "it {:,.0f} mm wide": (width_mm, MAX_WIDTH_MM),
    }
    for words, (size_mm, limit_mm) in limits.items():
        if size_mm > limit_mm:
            raise InputError(
                f"its header makes {words.format(size_mm)}, and the limit is {limit_mm:,.0f} mm; "
                "check the voxel size and its unit"
            )
