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
MIN_SLICES = 4
CUT_SHORT = "it is cut short: its header claims more voxels than the file holds"

_MAX_DEFLATE_RATIO = 1032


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

    @property
    def header_grid(self) -> Grid:
        """The grid as the file gives it."""
        return self.grid.moved(self.to_header)

    @property
    def frame_of_reference(self) -> str | None:
        """The digest of the DICOM frame of reference, for a scan that came with one."""
        uid = self.series.headers[0].get("FrameOfReferenceUID") if self.series else None
        return frame_digest(uid) if uid else None

    def intensities(self) -> np.ndarray:
        """The intensities as float32. Crop a large scan first."""
        return self.voxels.astype(np.float32) * np.float32(self.slope) + np.float32(self.intercept)

    def marked_conventional(self, conventional_ct: bool) -> "Scan":
        """The scan, marked as conventional CT if the user says that it is."""
        return replace(self, conventional_ct=self.conventional_ct or conventional_ct)

    def with_axes(self, axes: str | None) -> "Scan":
        """The scan with its axes pointing as these three letters say, if there are any."""
        if axes is None:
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
        return replace(self, voxels=voxels, grid=grid)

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


def require_usable_grid(grid: Grid, *, volumes: int = 1) -> None:
    """Refuse a grid that is not a volume or is past the limits. Readers call this before reading voxels."""
    shape = " x ".join(map(str, grid.shape))
    if len(grid.shape) > 3:
        raise InputError(f"it has {len(grid.shape)} dimensions ({shape}); one 3D volume is needed")
    if len(grid.shape) < 3 or min(grid.shape) < MIN_SLICES:
        raise InputError(f"it is a 2D image or too thin a slab ({shape}); a 3D volume is needed")
    if grid.size * volumes > MAX_VOXELS:
        raise InputError(f"it has {shape} voxels, and the limit is {MAX_VOXELS:,}")
    if not np.isfinite(grid.affine).all() or not grid.voxel_ml or abs(np.linalg.det(grid.axes)) < 0.1:
        raise InputError("its header gives no usable voxel size or directions")
    extent_mm = (grid.spacing_mm * grid.shape).max()
    if extent_mm > MAX_EXTENT_MM:
        raise InputError(
            f"its header makes it {extent_mm:,.0f} mm long, and the limit is {MAX_EXTENT_MM:,.0f} mm; "
            "check the voxel size and its unit"
        )


def require_room(claimed_bytes: int, file_bytes: int, *, packed: bool) -> None:
    """Refuse a file that is too small for what its header claims, before any memory is taken."""
    if claimed_bytes > file_bytes * (_MAX_DEFLATE_RATIO if packed else 1):
        raise InputError(CUT_SHORT)
