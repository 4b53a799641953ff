"""Random alterations of a labelled CT, of other kinds and strengths than training draws. They are made with scipy."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from mastiseg import Scan
from mastiseg.core.geometry import Grid, affine_from, bounding_box, grow
from mastiseg.core.label_map import LabelMap


class Head:
    """A head that is being altered. ``labels`` stay the truth of what is left of each muscle."""

    def __init__(self, scan: Scan, labels: LabelMap, seed: int) -> None:
        box = grow(bounding_box(labels.values), [30, 70, 35] / scan.grid.spacing_mm, scan.grid.shape)
        self.hu = scan.crop(box).canonical().intensities().clip(-1024)
        part = Scan(labels.values, labels.grid).crop(box).canonical()
        self.labels, self.grid, self.rng = part.voxels.copy(), part.grid, np.random.default_rng(seed)
        self.true_ml = np.bincount(self.labels.ravel(), minlength=9) * self.grid.voxel_ml
        self.value = int(self.rng.choice(np.unique(self.labels)[1:]))

    def around(self, value: int, jitter_mm: float = 0) -> tuple[np.ndarray, ...]:
        centre = np.argwhere(self.labels == value).mean(0) + self.rng.normal(0, jitter_mm, 3) / self.grid.spacing_mm
        axes = zip(self.hu.shape, centre, self.grid.spacing_mm, strict=True)
        return np.ix_(*((np.arange(size, dtype=np.float32) - at) * step for size, at, step in axes))

    def smooth(self, values: np.ndarray, sigma_mm: float) -> np.ndarray:
        return ndimage.gaussian_filter(values.astype(np.float32), sigma_mm / self.grid.spacing_mm)

    def fill(self, where: np.ndarray, hu: float) -> None:
        noise = self.rng.standard_normal(self.hu.shape, np.float32) * self.rng.uniform(3, 15)
        self.hu += self.smooth(where, 0.8) * (hu + noise - self.hu)

    def remove(self, where: np.ndarray, hu: float) -> None:
        self.fill(where, hu)
        self.labels[where] = 0
        self.true_ml = np.bincount(self.labels.ravel(), minlength=9) * self.grid.voxel_ml

    def blank(self, where: np.ndarray) -> None:
        where = np.broadcast_to(where, self.hu.shape)
        self.hu[where], self.labels[where] = self.rng.choice([-3024, -1024, -1000, 0]), 0

    def move(self, linear: np.ndarray) -> None:
        self.grid = self.grid.moved(affine_from(linear, self.rng.normal(0, 100, 3)))
        self.true_ml *= abs(np.linalg.det(linear))


def unaltered(head: Head) -> None:
    pass


def eight_bit_window(head: Head) -> None:
    low, high = head.rng.uniform([-500, 200], [-150, 700])
    head.hu = ((head.hu.clip(low, high) - low) * 255 / (high - low)).round()


def hu_window(head: Head) -> None:
    head.hu = head.hu.clip(*head.rng.uniform([-400, 170], [-120, 500]).round())


def cutting_plane(head: Head) -> None:
    normal = Rotation.random(random_state=head.rng).apply([0, 0, 1])
    x, y, z = head.around(head.value, 6)
    outwards = np.sign(sum(n * -axis.mean() for n, axis in zip(normal, (x, y, z), strict=True)))
    head.blank(outwards * (normal[0] * x + normal[1] * y + normal[2] * z) > 0)


def round_field(head: Head) -> None:
    x, y, _ = head.around(head.labels.max(), 4)
    head.blank(np.hypot(x - x.mean(), y - head.rng.uniform(15, 45)) > head.rng.uniform(55, 85))


def lost_slices(head: Head) -> None:
    head.blank(np.abs(head.around(head.value, 8)[2]) < head.rng.uniform(2, 12))


def wasting(head: Head) -> None:
    muscle = head.labels == head.value
    head.remove(muscle & (head.smooth(muscle, 3) < head.rng.uniform(0.6, 1.1)), head.rng.uniform(-110, -60))


def resection(head: Head) -> None:
    x, y, z = head.around(head.value, 6)
    block = np.maximum(np.maximum(np.abs(x), np.abs(y)), np.abs(z) / 1.5) < head.rng.uniform(12, 25)
    head.remove(block & (head.hu > -300), head.rng.choice([-90, -60, -900]))


def mass(head: Head) -> None:
    x, y, z = (
        axis / radius for axis, radius in zip(head.around(head.value, 9), head.rng.uniform(12, 32, 3), strict=True)
    )
    head.fill((x**2 + y**2 + z**2 < 1) & (head.hu > -300), head.rng.uniform(25, 90))


def oedema(head: Head) -> None:
    x, y, z = head.around(head.value, 6)
    near = np.exp(-(x**2 + y**2 + z**2) / head.rng.uniform(25, 50) ** 2)
    head.hu += near * (np.abs(head.hu + 70) < 110) * (40 - head.hu) * head.rng.uniform(0.5, 1)


def plastic(head: Head) -> None:
    head.fill(np.abs(head.hu + 80) < head.rng.uniform(230, 330), head.rng.uniform(0, 120))


def noise(head: Head) -> None:
    head.hu += head.smooth(head.rng.standard_normal(head.hu.shape), 0.5) * head.rng.uniform(30, 120)


def dark_band(head: Head) -> None:
    x, y, z = head.around(head.value, 6)
    band = np.exp(-((y + x * head.rng.normal(0, 0.4)) ** 2) / 60 - (z / head.rng.uniform(3, 9)) ** 4)
    head.hu = (head.hu - band * head.rng.uniform(150, 700) * np.cos(y / 4)).clip(-1024)


def child(head: Head) -> None:
    head.move(np.diag(head.rng.uniform(0.62, 0.85) * head.rng.uniform(0.95, 1.05, 3)))


def rolled(head: Head) -> None:
    head.move(Rotation.from_euler("z", head.rng.uniform(50, 310), degrees=True).as_matrix())


ALTERATIONS: tuple[Callable[[Head], None], ...] = (
    *(unaltered, eight_bit_window, hu_window, cutting_plane, round_field, lost_slices, wasting, resection, mass),
    *(oedema, plastic, noise, dark_band, child, rolled),
)


def altered(
    scan: Scan, labels: LabelMap, alteration: Callable[[Head], None], seed: int
) -> tuple[Scan, LabelMap, np.ndarray]:
    """The altered scan, its labels, and the true volume in ml of each label value, shown by the scan or not."""
    alteration(head := Head(scan, labels, seed))
    grid = Grid(head.hu.shape, head.grid.affine)
    return Scan(head.hu.round().astype(np.int16), grid), LabelMap(head.labels, grid), head.true_ml
