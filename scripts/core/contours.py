"""Between 2D masks and closed polygons. Points are (n, 2) array indices, with pixel centres at whole numbers."""

import contourpy
import numpy as np


def trace(field: np.ndarray, *, keyholes: bool = True) -> list[np.ndarray]:
    """The outlines of the regions above 0.5.

    With ``keyholes``, a region's holes are joined to its outline by cuts of no width. That is DICOM's
    technique, which every reader fills the same way.
    """
    generator = contourpy.contour_generator(z=np.pad(field, 1).T, fill_type="OuterOffset")
    polygons = []
    for points, offsets in zip(*generator.filled(0.5, np.inf), strict=True):
        outer, *holes = (_corners(ring[:-1] - 1) for ring in np.split(points, offsets[1:-1]))  # type: ignore[arg-type, index]
        if not keyholes:
            polygons += [outer, *holes]
            continue
        for hole in holes:
            near = np.argmin(((outer - hole[0]) ** 2).sum(axis=1))
            outer = np.vstack([outer[: near + 1], hole, hole[:1], outer[near:]])
        polygons.append(outer)
    return polygons


def fill(polygons: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres lie inside an odd number of the polygons."""
    starts = np.vstack(polygons)
    ends = np.vstack([np.roll(polygon, -1, axis=0) for polygon in polygons])
    first, last = np.sort(np.ceil([starts[:, 0], ends[:, 0]]).clip(0, shape[0]).astype(int), axis=0)
    edge = np.repeat(np.arange(len(starts)), last - first)
    rows = np.arange(len(edge)) - np.repeat(np.cumsum(last - first) - last, last - first)
    along = (rows - starts[edge, 0]) / (ends[edge, 0] - starts[edge, 0])
    columns = np.ceil(starts[edge, 1] + along * (ends[edge, 1] - starts[edge, 1])).clip(0, shape[1]).astype(int)
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def _corners(ring: np.ndarray) -> np.ndarray:
    """A ring without the points that lie on a straight line between their neighbours."""
    steps = np.diff(ring, axis=0, prepend=ring[-1:], append=ring[:1])
    turning = np.abs(steps[:-1, 0] * steps[1:, 1] - steps[:-1, 1] * steps[1:, 0]) > 1e-9
    return ring[turning] if turning.sum() > 2 else ring
