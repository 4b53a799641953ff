"""Between 2D masks and closed polygons. Points are (n, 2) array indices, with pixel centres at whole numbers."""

import contourpy
import numpy as np

_SMOOTHING_ROUNDS = 8
_TAUBIN_FACTORS = (0.5, -0.53)
"""A step towards the neighbours and a longer one back smooth a ring without shrinking it."""
_MAX_SLIDE = 0.4


def trace(field: np.ndarray, *, keyholes: bool = True, smooth: bool = False, min_area: float = 0.0) -> list[np.ndarray]:
    """The outlines of the regions above 0.5.

    With ``keyholes``, a region's holes are joined to its outline by cuts of no width. That is DICOM's
    technique, which every reader fills the same way. With ``smooth``, a binary mask's outlines lose their steps, and
    still hold the same pixel centres. Regions and holes under ``min_area`` pixels are dropped.
    """
    generator = contourpy.contour_generator(z=np.pad(field, 1).T, fill_type="OuterOffset")
    polygons = []
    for points, offsets in zip(*generator.filled(0.5, np.inf), strict=True):
        rings = [ring[:-1] - 1 for ring in np.split(points, offsets[1:-1])]  # type: ignore[arg-type, index]
        if not (rings := [ring for ring in rings if not min_area or _area(ring) >= min_area]):
            continue
        outer, *holes = (_corners(_smoothed(ring) if smooth else ring) for ring in rings)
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


def _area(ring: np.ndarray) -> float:
    return abs(float(ring[:, 0] @ (np.roll(ring[:, 1], 1) - np.roll(ring[:, 1], -1)))) / 2


def _smoothed(ring: np.ndarray) -> np.ndarray:
    """Each point lies midway between a pixel inside and one outside, and may slide only part of the way to either."""
    slide, shift = _MAX_SLIDE * (np.abs(ring % 1 - 0.5) < 0.25), np.zeros_like(ring)
    before, after = np.arange(len(ring)) - 1, np.arange(len(ring)) + 1 - len(ring)
    for factor in _TAUBIN_FACTORS * _SMOOTHING_ROUNDS:
        points = ring + shift
        shift += factor * ((points[before] + points[after]) / 2 - points)
    # What a point moved across the outline, it now moves along the line between its two pixels.
    along = ring[after] + shift[after] - ring[before] - shift[before]
    across = along[:, ::-1] * [1, -1]
    reach = (across * (slide > 0)).sum(axis=1)
    distance = (shift * across).sum(axis=1) * reach / np.maximum(reach**2, 1e-9)
    return ring + np.clip(distance[:, None], -slide, slide)


def _corners(ring: np.ndarray) -> np.ndarray:
    """A ring without the points that lie on a straight line between their neighbours."""
    steps = np.diff(ring, axis=0, prepend=ring[-1:], append=ring[:1])
    turning = np.abs(steps[:-1, 0] * steps[1:, 1] - steps[:-1, 1] * steps[1:, 0]) > 1e-9
    return ring[turning] if turning.sum() > 2 else ring
