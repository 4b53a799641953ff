"""Finding the landmarks: the head's pose says where each should be, and a network looks for it there."""

import numpy as np
import torch

from ...core.errors import InputError
from ...core.geometry import Grid, affine_from, transform
from ...core.landmark_table import LANDMARK_KINDS, LANDMARKS, TYPICAL_MM, kind_of, landmark_title, on_the_mandible
from ...core.landmarks import Landmarks, Points, skull_pose
from ...core.sample import Sampler, affine_indices
from ...core.scan import Scan
from ...networks.inference import RunnableModel
from ...networks.landmark_net import LANDMARK_PATCH_VOXELS
from .intensity import AIR_HU
from .skull import skull_volume

MAX_MISFIT_MM = 15.0
MAX_MISFIT_ON_MANDIBLE_MM = 45.0
"""How far a landmark may lie from where the others put it, in a head of average size."""
MAX_GIVEN_MISPLACEMENT_MM = 45.0

_LAST_LOOKS_MM = ((1.5, 1.5, -1.5), (-1.5, -1.5, 1.5))
"""The answer is the mean of patches about these offsets, which lie differently on the network's cells."""
_SURE_LOGIT = 2.0
"""A wrong point is worse than none. On held-out heads, a higher bar began to lose points near the scan's end."""
_MAX_DISAGREEMENT_MM = 5.0
_OPEN_MOUTH_MM = (0.0, -15.0, -17.0)
"""Where menton is looked for next, from its place in a closed mouth."""
_VAGUE_AXES = {"roof": (1, 1, 0), "nasion": (0, 0, 1)}
"""Along these the bone has no sharp feature, so a point is taken halfway to where the other landmarks put it."""
_CLEARANCE_MM = 2.5
_TISSUE_ABOVE_HU = -400.0
_TYPICAL_MM = np.array(list(TYPICAL_MM.values()))


def find_landmarks(scan: Scan, to_head: np.ndarray, model: RunnableModel) -> Landmarks:
    """The landmarks that a canonical scan shows, and its planes."""
    image_hu, grid = skull_volume(scan, to_head)
    volume, pose = torch.from_numpy(image_hu), to_head
    places_mm, logits = _look(volume, grid, transform(np.linalg.inv(pose), _TYPICAL_MM), pose, model)
    pose = skull_pose(_named(places_mm, logits > 0), to_head)
    expected_mm = _TYPICAL_MM + np.outer(np.equal(LANDMARKS, "menton"), _OPEN_MOUTH_MM)
    starts_mm = np.where(logits[:, None] > 0, places_mm, transform(np.linalg.inv(pose), expected_mm))
    looks = []
    for turn, offset_mm in enumerate(_LAST_LOOKS_MM):
        looks.append(_look(volume, grid, starts_mm + offset_mm, pose, model, mirror_midline=bool(turn)))
        starts_mm = looks[-1][0]
    (one_mm, one_logits), (other_mm, other_logits) = looks
    places_mm = (one_mm + other_mm) / 2
    shown = ((one_logits + other_logits) / 2 > _SURE_LOGIT) & (
        np.linalg.norm(one_mm - other_mm, axis=1) < _MAX_DISAGREEMENT_MM
    )
    shown &= [_is_scanned(image_hu, grid, place) for place in places_mm]
    pose = skull_pose(_named(places_mm, shown), to_head)
    misfits_mm = transform(pose, places_mm) - _TYPICAL_MM
    limits_mm = [MAX_MISFIT_ON_MANDIBLE_MM if on_the_mandible(name) else MAX_MISFIT_MM for name in LANDMARKS]
    shown &= np.linalg.norm(misfits_mm, axis=1) < limits_mm
    vague = np.array([_VAGUE_AXES.get(kind_of(name), (0, 0, 0)) for name in LANDMARKS])
    places_mm -= (vague * misfits_mm / 2) @ np.linalg.inv(pose[:3, :3]).T
    return Landmarks.of(_named(places_mm, shown), to_head)


def given_landmarks(points_mm: Points, scan: Scan, to_head: np.ndarray | None) -> Landmarks:
    """Landmarks that the user gives. Those that cannot be this scan's are refused."""
    for name, point in points_mm.items():
        if to_head is None:
            if not _in_array(scan.grid, point[None])[0]:
                raise InputError(f"its {landmark_title(name)} lies outside the scan")
        elif (off_mm := np.linalg.norm(transform(to_head, point) - TYPICAL_MM[name])) > MAX_GIVEN_MISPLACEMENT_MM:
            raise InputError(
                f"its {landmark_title(name)} lies {off_mm:.0f} mm from where the skull puts it; "
                "check that the landmarks are this scan's, in LPS, and have their sides right"
            )
    return Landmarks.of(points_mm, to_head, automatic=False)


@torch.inference_mode()
def _look(
    volume: torch.Tensor,
    grid: Grid,
    centres_mm: np.ndarray,
    to_head: np.ndarray,
    model: RunnableModel,
    *,
    mirror_midline: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Where the network puts each landmark, from a patch about a centre, and the logit that it is shown."""
    network, part = model.landmarker
    mirrored = [name.endswith("_left") or (mirror_midline and name == kind_of(name)) for name in LANDMARKS]
    steps_mm = np.linalg.inv(to_head[:3, :3]) * part.spacing_mm * np.where(mirrored, [[-1], [1], [1]], 1).T[:, None]
    shape, from_mm = (LANDMARK_PATCH_VOXELS,) * 3, np.linalg.inv(grid.affine)
    indices = [
        affine_indices(from_mm @ affine_from(step, centre - step @ (np.array(shape) - 1) / 2), shape)
        for step, centre in zip(steps_mm, centres_mm, strict=True)
    ]
    patches = Sampler(torch.stack(indices, dim=1), grid.shape).linear(volume, fill=AIR_HU)
    outputs = network(part.window(patches)[:, None]).cpu().numpy()
    answers = outputs[range(len(LANDMARKS)), [LANDMARK_KINDS.index(kind_of(name)) for name in LANDMARKS]]
    return centres_mm + np.einsum("nij,nj->ni", steps_mm, answers[:, :3]), answers[:, 3]


def _named(places_mm: np.ndarray, chosen: np.ndarray) -> Points:
    return {name: place for name, place, kept in zip(LANDMARKS, places_mm, chosen, strict=True) if kept}


def _in_array(grid: Grid, places_mm: np.ndarray) -> np.ndarray:
    indices = grid.to_index(places_mm).round()
    return np.asarray(((indices >= 0) & (indices < grid.shape)).all(axis=1))


def _is_scanned(image_hu: np.ndarray, grid: Grid, place_mm: np.ndarray) -> bool:
    """Whether a place lies in or beside tissue, and clear of the scan's end, where a cut bone can look like a tip."""
    if not _in_array(grid, probes_mm := place_mm + _CLEARANCE_MM * np.vstack([grid.axes.T, -grid.axes.T])).all():
        return False
    probes = grid.to_index(probes_mm).round().astype(int)
    # Padding runs right through a scan along one of its axes, which the air in an ear or a sinus does not.
    lines = (line for x, y, z in probes for line in (image_hu[:, y, z], image_hu[x, :, z], image_hu[x, y]))
    return image_hu[tuple(probes.T)].max() > _TISSUE_ABOVE_HU and all(np.ptp(line) > 1 for line in lines)
