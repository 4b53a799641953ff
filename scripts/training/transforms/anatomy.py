"""Random changes to the head itself: other builds, wasting, masses and surgery. They need true HU."""

import numpy as np
import torch
from torch import Tensor

from ...core.sample import Sampler
from ...core.structures import MUSCLES
from .base import Patch, RandChanged
from .patches import look_up

_BONE_HU = 220
_AIR_BELOW_HU = -300
_KEPT_UNDER_A_MASS = 0.42
"""How often a label stays where a mass hides its muscle. The network so learns to be undecided there.

The Dice loss is indifferent at half the usual Dice, not at one half.
"""


class _RandAnatomyd(RandChanged):
    """The intensities of a simulated CBCT do not tell its tissues apart, so it is left alone."""

    def __init__(self, *, prob: float) -> None:
        super().__init__(prob=prob, prob_simulated=0)

    def muscle_voxel(self, patch: Patch) -> Tensor:
        """The flat index of a voxel in a muscle drawn from those in the patch."""
        preference = np.zeros(256, np.float32)
        preference[[muscle.value for muscle in MUSCLES]] = self.R.permutation(len(MUSCLES)) + 1
        return patch.pick(look_up(preference, patch.label))

    def some_muscles(self, patch: Patch, *, others: float) -> Tensor:
        """The mask of one muscle in the patch, and of each other muscle with the chance ``others``."""
        joined = np.zeros(256, bool)
        joined[[muscle.value for muscle in MUSCLES]] = self.R.rand(len(MUSCLES)) < others
        value = patch.label.flatten().index_select(0, self.muscle_voxel(patch))
        return ((patch.label == value) & _muscles(patch)) | look_up(joined, patch.label)

    def fat(self, patch: Patch) -> Tensor:
        """Fat with strands and noise."""
        strands = patch.field(self.R.uniform([1.5, 1.5, 2], [4, 5, 10])).sub_(1).clamp_(min=0)
        fat = strands.mul_(self.R.uniform(0, 70)).add_(patch.noise(), alpha=self.R.uniform(2, 12))
        return fat.add_(self.R.uniform(-115, -60))


def _muscles(patch: Patch) -> Tensor:
    return (patch.label > 0) & (patch.label <= MUSCLES[-1].value)


def _soft_tissue(patch: Patch) -> Tensor:
    return (patch.image > _AIR_BELOW_HU) & (patch.image < _BONE_HU)


def _fat_share(patch: Patch) -> Tensor:
    """1 in fat, falling to 0 in muscle and in air."""
    return ((30 - patch.image) / 110).clamp_(0, 1) * ((patch.image + 350) / 150).clamp_(0, 1)


class RandBulkd(_RandAnatomyd):
    """Swell or shrink muscles, and thin or thicken the fat between them, while the bones stay."""

    def change(self, patch: Patch) -> None:
        # Reading further up the slope of a blurred mask makes what it marks grow.
        muscles = patch.blurred(self.some_muscles(patch, others=self.R.rand()), 5)
        fat = patch.blurred(_fat_share(patch), 3)
        potential = muscles.mul_(self.R.uniform(-35, 60)).add_(fat, alpha=self.R.uniform(-32, 10))
        free = (1 - 3 * patch.blurred(patch.image > _BONE_HU, 2.5)).clamp_(min=0) / patch.spacing_mm**2
        slopes = torch.gradient(potential)
        indices = torch.stack(
            [axis / patch.spacing_mm + slope * free for axis, slope in zip(patch.axes_mm, slopes, strict=True)]
        )
        sampler = Sampler(indices, tuple(patch.image.shape))
        patch.image, patch.label = sampler.linear(patch.image), sampler.nearest(patch.label)


class RandDenseFatd(_RandAnatomyd):
    """Make fat and glands nearly as dense as muscle in places, as in young faces and after radiotherapy."""

    def change(self, patch: Patch) -> None:
        lost = patch.field(self.R.uniform(8, 40)).mul_(0.35).add_(self.R.uniform(0.1, 0.6)).clamp_(0, 0.85)
        patch.image = patch.image + (45 - patch.image) * lost * _fat_share(patch).sqrt_()


class RandWastingd(_RandAnatomyd):
    """Muscles that are streaked with fat, worn down to a core, or gone."""

    def change(self, patch: Patch) -> None:
        kind = self.R.rand()
        muscles = self.some_muscles(patch, others=self.R.choice([0, 0.3, 1 if kind < 0.35 else 0]))
        if kind < 0.35:
            streaks = patch.field(self.R.uniform([1.2, 1.5, 4], [3, 4, 12])).mul_(self.R.uniform(0.05, 0.3))
            share = streaks.add_(self.R.uniform(0.1, 0.5)).clamp_(0, 1) * patch.blurred(muscles, 0.6)
            patch.image = patch.image.lerp(self.fat(patch), share)
            return
        depth = patch.blurred(muscles, 2.5).add_(patch.field(12), alpha=0.08)
        core = muscles & (depth > self.R.uniform(0.55, 0.95)) if kind < 0.65 else torch.zeros_like(muscles)
        rim = (patch.blurred(muscles, 1.2) > self.R.uniform(0.03, 0.5)) & _soft_tissue(patch) & ~_muscles(patch)
        gone = (muscles | rim) & ~core
        patch.image = patch.image.lerp(self.fat(patch), patch.blurred(gone, 0.6).mul_(self.R.uniform(0.85, 1)))
        patch.label = patch.label.masked_fill(gone, 0)


class RandMassd(_RandAnatomyd):
    """A lobed mass that lies against the muscles, or grows through them and the bone."""

    def change(self, patch: Patch) -> None:
        radii_mm = self.R.uniform(8, 30) * self.R.uniform(0.75, 1.3, 3)
        offsets = zip(patch.offsets_mm(self.muscle_voxel(patch)), self.R.normal(0, 7, 3), radii_mm, strict=True)
        x, y, z = (((axis + shift) / radius) ** 2 for axis, shift, radius in offsets)
        reach = (x + y + z).sqrt_().add_(patch.field(12), alpha=self.R.uniform(0, 0.2))
        invades = self.R.rand() < 0.6
        mass = reach < 1
        mass &= (patch.image > _AIR_BELOW_HU) | bool(self.R.rand() < 0.4)
        mass &= (patch.image < _BONE_HU) | bool(invades and self.R.rand() < 0.7)
        mass &= ~_muscles(patch) | invades
        tissue = patch.field(self.R.uniform(3, 12)).mul_(self.R.uniform(0, 14)).add_(self.R.uniform(20, 105))
        tissue.add_(patch.noise(), alpha=self.R.uniform(2, 12))
        if self.R.rand() < 0.25:  # A dead centre.
            tissue.sub_((0.7 - reach).mul_(6).clamp_(0, 1), alpha=self.R.uniform(20, 50))
        patch.image = patch.image.lerp(tissue, patch.blurred(mass, self.R.uniform(0.5, 1.2)))
        if self.R.rand() > _KEPT_UNDER_A_MASS:
            patch.label = patch.label.masked_fill(mass & _muscles(patch), 0)


class RandSurgeryd(_RandAnatomyd):
    """Muscles and the bone beside them replaced by a fatty flap, or a metal plate laid on a bone."""

    def change(self, patch: Patch) -> None:
        x, y, z = patch.offsets_mm(self.muscle_voxel(patch))
        distance = (x**2 + y**2 + z**2).sqrt_()
        if self.R.rand() < 0.6:
            near = patch.blurred(self.some_muscles(patch, others=0.3), 5) > self.R.uniform(0.04, 0.25)
            removed = (near if self.R.rand() < 0.6 else distance < self.R.uniform(15, 35)) & (
                patch.image > _AIR_BELOW_HU
            )
            removed &= (patch.image < _BONE_HU) | bool(self.R.rand() < 0.7)
            filling = self.fat(patch)
        else:
            beside_bone = (patch.blurred(patch.image > _BONE_HU, 1.2) > 0.12) & _soft_tissue(patch)
            strip = (z + y * self.R.normal(0, 0.7)).abs() < self.R.uniform(2, 5)
            removed = beside_bone & strip & (distance < self.R.uniform(15, 35))
            filling = torch.full_like(patch.image, 3000)
        patch.image = patch.image.lerp(filling, patch.blurred(removed, 0.6))
        patch.label = patch.label.masked_fill(removed & _muscles(patch), 0)
