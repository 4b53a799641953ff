"""Simulated dental CBCT: a CT is put in a randomly drawn machine, projected and reconstructed."""

from dataclasses import dataclass

import cc3d
import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import interpolate

from ...core.filters import gaussian_rows
from ...core.geometry import Grid, affine_from, bounding_box, transform
from ...core.label_map import LabelMap
from ...core.resample import resample_labels
from ...core.scan import Scan
from ...io.read.labelled_case import LabelledCase
from ...pipeline.step1_locate.intensity import AIR_HU, estimate_intensity_scale
from ...pipeline.step1_locate.pose import centroids_mm, head_pose
from .cone_beam import ConeBeam

FIELDS_MM = ((80, 80), (120, 90), (150, 150), (160, 130), (170, 135), (200, 170), (230, 170))
"""Diameters and heights of the round fields of view."""
_FIELD_CHANCES = (0.05, 0.05, 0.2, 0.2, 0.15, 0.2, 0.15)

# A three-line spectrum at 40, 60 and 85 keV. Dense matter is what a voxel holds beyond soft tissue,
# in units of 1000 HU; its attenuation falls faster with energy than water's, which hardens the beam.
_WATER_PER_MM = (0.0268, 0.0206, 0.0180)
_DENSE_PER_MM = (0.050, 0.0206, 0.0115)
_DENSE_FROM_HU = 90.0
_VIEWS = 240


@dataclass(frozen=True, eq=False)
class SimulatedCbct:
    scan: Scan
    labels: LabelMap
    from_ct: np.ndarray
    """The matrix from the CT's patient space to the CBCT's."""


def simulate_cbct(
    ct: Scan,
    labels: LabelMap,
    *,
    seed: int,
    voxel_mm: float = 1.0,
    field_mm: tuple[int, int] | None = None,
    device: torch.device | str = "cpu",
) -> SimulatedCbct:
    """One simulated CBCT of a labelled CT. The seed draws the machine, the pose and, if not given, the field."""
    rng = np.random.default_rng(seed)
    diameter, height = field_mm or FIELDS_MM[rng.choice(len(FIELDS_MM), p=_FIELD_CHANCES)]
    from_ct = _seat(labels, diameter, height, rng)
    head, head_grid = _head_in_machine(ct, from_ct, height)

    def cone(pitch_mm: float) -> ConeBeam:
        # The detector sees the whole cylinder, whose near side is magnified.
        magnified = source_mm / (source_mm - diameter / 2)
        ends = (diameter / 2 * magnified**0.5 + 2, height / 2 * magnified)
        u, v = (torch.linspace(-end, end, round(2 * end / pitch_mm)) for end in ends)
        return ConeBeam(source_mm, _VIEWS, u, v)

    source_mm = rng.uniform(400, 650)
    materials, grid = _materials(head, head_grid, rng), _centred_grid((diameter, diameter, height), voxel_mm)
    with torch.device(device):
        detector = cone(max(voxel_mm, 0.4))
        measured = _expose(cone(1.0).project(materials.to(device), head_grid), detector, rng)
        density = detector.reconstruct(measured, grid, extension_mm=rng.uniform(25, 70)).cpu().numpy()

    x, y = (grid.affine[axis, 3] + voxel_mm * np.arange(grid.shape[axis]) for axis in (0, 1))
    outside = np.hypot(x[:, None], y) > diameter / 2
    density[outside] = 0
    density -= rng.uniform(0, 0.3)  # Machines cut off the values of air.
    voxels = (density.clip(0, 6, out=density) * rng.uniform(600, 1500)).astype(np.int16)
    values = resample_labels(labels.values, labels.grid.moved(from_ct), grid)
    values[outside] = 0
    return SimulatedCbct(Scan(voxels, grid), LabelMap(values, grid), from_ct)


def simulated_case(case: LabelledCase, *, seed: int, device: torch.device | str = "cpu") -> LabelledCase:
    """A case as a simulated CBCT shows it."""
    cbct = simulate_cbct(case.scan, case.labels, seed=seed, device=device)
    ignored = case.ignored and (case.ignored[0], case.ignored[1].moved(cbct.from_ct))
    radius_mm, _, half_height_mm = cbct.scan.grid.corners_mm().max(axis=0)
    moved = {name: transform(cbct.from_ct, point) for name, point in case.landmarks_mm.items()}
    shown = {name: at for name, at in moved.items() if np.hypot(*at[:2]) < radius_mm and abs(at[2]) < half_height_mm}
    return LabelledCase(cbct.scan, cbct.labels, ignored, shown)


def _centred_grid(extent_mm: tuple[float, float, float], voxel_mm: float) -> Grid:
    shape = tuple(round(extent / voxel_mm) for extent in extent_mm)
    return Grid(shape, affine_from(np.eye(3) * voxel_mm, (1 - np.array(shape)) * voxel_mm / 2))


def _seat(labels: LabelMap, diameter: float, height: float, rng: np.random.Generator) -> np.ndarray:
    """Sit the head upright, with a small field on the teeth or one ramus and a large one on the face."""
    centroids = centroids_mm(labels)
    if len(centroids) > 2:
        to_head = head_pose(centroids)
    else:
        to_head = affine_from(np.eye(3), np.mean([m.centre_mm - at for m, at in centroids.items()], axis=0))
    aim_mm = np.array([rng.choice([-35, 35]), 15, -15] if diameter < 110 else [0, 20, (height - 150) / 3])
    rotation = Rotation.from_rotvec(rng.normal(0, [7, 3, 3]), degrees=True).as_matrix()
    return affine_from(rotation, -rotation @ (aim_mm + rng.normal(0, 4, 3))) @ to_head


def _head_in_machine(ct: Scan, from_ct: np.ndarray, height_mm: float) -> tuple[np.ndarray, Grid]:
    """The head in HU at 1 mm, without the couch."""
    grid = _centred_grid((260, 260, height_mm * 1.3), 1.0)
    head = estimate_intensity_scale(ct).resample(ct, grid.moved(np.linalg.inv(from_ct)))
    solid = head > -400
    body = cc3d.largest_k(solid, k=1, connectivity=6) > 0
    head[solid & ~body] = AIR_HU
    box = (*bounding_box(body)[:2], slice(None))
    return head[box], grid.crop(box)


def _materials(head_hu: np.ndarray, grid: Grid, rng: np.random.Generator) -> Tensor:
    """The amounts of water and of dense matter, with metal put on some teeth in half of all draws."""
    water = (head_hu.clip(AIR_HU, _DENSE_FROM_HU) - AIR_HU) / 1000
    dense = (head_hu - _DENSE_FROM_HU).clip(min=0) / 1000
    enamel = np.argwhere(head_hu > 1700)
    places = transform(grid.affine, enamel)
    teeth = enamel[(places[:, 1] > 0) & (places[:, 2] < 10) & (np.abs(places[:, 0]) < 40)]
    if len(teeth) and rng.random() < 0.5:
        for tooth in rng.choice(teeth, rng.integers(1, 12)):
            dense[tuple(slice(index, index + rng.integers(2, 5)) for index in tooth)] = rng.uniform(6, 25)
    return torch.from_numpy(np.stack([water, dense]))


def _expose(paths_mm: Tensor, detector: ConeBeam, rng: np.random.Generator) -> Tensor:
    """What the detector measures, as millimetres of water, with beam hardening, scatter and photon noise."""
    spectrum = torch.tensor(rng.dirichlet([4, 8, 4]), dtype=torch.float32)
    water_per_mm, dense_per_mm = torch.tensor([_WATER_PER_MM, _DENSE_PER_MM])
    scatter_share, hardening_fixed = rng.uniform(0.005, 0.08), rng.uniform(0, 1)
    size = (len(detector.u_mm), len(detector.v_mm))
    pitch_mm = float(detector.u_mm[1] - detector.u_mm[0])
    photons = 10 ** rng.uniform(4.4, 5.4) * pitch_mm**2
    spread_mm = rng.uniform(10, 50)
    across, up = (gaussian_rows(torch.arange(count), count, spread_mm / pitch_mm) for count in size)
    noise = torch.Generator(paths_mm.device).manual_seed(int(rng.integers(1 << 31)))

    water_mm = torch.linspace(0, 200, 50)
    absorbed = -(torch.exp(-water_mm[:, None] * water_per_mm) @ spectrum).log()
    linear, square = torch.linalg.lstsq(torch.stack([absorbed, absorbed**2], 1), water_mm[:, None]).solution
    measured = torch.empty(detector.views, *size)
    for view in range(detector.views):
        water, dense = interpolate(paths_mm[None, :, view], size, mode="bilinear", align_corners=True)[0]
        lines = torch.exp(-water * water_per_mm[:, None, None] - dense * dense_per_mm[:, None, None])
        primary = torch.tensordot(spectrum, lines, dims=1).clamp_(min=1e-9)
        signal = primary + scatter_share * (across @ (-primary * primary.log()) @ up.T)
        signal += torch.randn(size, generator=noise) * (signal / photons).sqrt()
        absorbed = -signal.clamp_(min=0.5 / photons).log()
        measured[view] = absorbed * (linear + square * hardening_fixed * absorbed)
    return measured
