"""Where patches come from."""

import pytest
import torch
from monai.transforms import Compose, RandRotated, RandSpatialCropd, RandZoomd

from mastiseg.interfaces.bundle.workflow import parse_config
from mastiseg.networks.rsu import RSUNet
from mastiseg.training.data.dataset import PreparedCase
from mastiseg.training.data.prepare import Volume
from mastiseg.training.engine.batches import OneVoxelPerBlock
from mastiseg.training.transforms.patches import LoadPreparedd, RandPatchd, ResamplePatchd

KEYS = {"keys": ["image", "label"], "lazy": True}


@pytest.fixture(scope="module")
def part(dataset, tmp_path_factory):
    settings = {"dataset_dir": str(dataset), "cache_dir": str(tmp_path_factory.mktemp("cache")), "simulations": 0}
    return lambda name, **overrides: parse_config(["train.json"], settings | overrides).get_parsed_content(name)


def test_patches_keep_labels_on_muscle_and_on_their_side(part):
    mirror = [{"_target_": "scripts.training.transforms.patches.RandMirrord"}]
    source, sides = part("train#dataset", **{"train#augment": mirror, "patch_size": [64, 64, 64]}), set()
    source.transform.set_random_state(0)
    for patch in (source[index % 2] for index in range(24)):
        hu, label = torch.as_tensor(patch["image"]) * 550 + 50, patch["label"]
        assert (label > 0).sum() < 500 or 30 < hu[label > 0].median() < 90
        for masseter, pterygoid, outwards in ((1, 7, 1), (2, 8, -1)):
            outer, inner = ((label[0] == value).nonzero()[:, 0].float() for value in (masseter, pterygoid))
            if min(len(outer), len(inner)) > 1500:
                assert (outer.mean() - inner.mean()) * outwards > 0
                sides.add(masseter)
    assert sides == {1, 2}


def drawn(volume, seed, *last, mode="bilinear"):
    moves = [
        RandRotated(**KEYS, mode=[mode, "nearest"], range_x=0.4, range_z=0.3, prob=1),
        RandZoomd(**KEYS, mode=[mode, "nearest"], min_zoom=0.9, max_zoom=1.2, keep_size=False, prob=1),
        RandSpatialCropd(**KEYS, roi_size=[32, 40, 36]),
    ]
    steps = [LoadPreparedd(), RandPatchd(size=[48] * 3, spacing_mm=1.2, near_muscle=1), *moves, *last]
    compose = Compose(steps, lazy=None, overrides={"label": {"mode": "nearest"}})
    return compose.set_random_state(seed)(PreparedCase(lambda: volume))


@pytest.mark.parametrize("seed", range(3))
def test_our_resampling_is_monais(head, seed):
    volume = Volume.of(head[0].intensities(), head[1].values, head[0].grid)
    ours, theirs = drawn(volume, seed, ResamplePatchd()), drawn(volume, seed)
    assert (ours["image"] - theirs["image"].as_tensor()).abs().mean() < 1
    assert (ours["label"] == theirs["label"].as_tensor()).float().mean() > 0.999


def test_the_mode_of_a_lazy_transform_takes_effect(head):
    volume = Volume.of(head[0].intensities(), head[1].values, head[0].grid)
    nearest, linear = (drawn(volume, 0, ResamplePatchd(), mode=mode)["image"] for mode in ("nearest", "bilinear"))
    assert torch.equal(nearest, nearest.round())
    assert not torch.equal(linear, linear.round())


def test_workers_draw_streams_of_their_own(part):
    loader = part(
        "train#dataloader", num_workers=2, batch_size=1, patch_size=[16] * 3, **{"train#dataloader#sampler": [0] * 6}
    )
    assert len({float(batch["image"].sum()) for batch in loader}) == 6


def test_every_corner_is_computed_as_in_the_whole_output_and_meets_its_own_label():
    torch.manual_seed(0)
    network, image = RSUNet(9, (8, 8), (8, 8)).eval(), torch.rand(1, 1, 8, 10, 12)
    batch, corners = {"image": image, "label": network(image)}, set()
    for _ in range(40):
        inputs, expected, arguments, _ = OneVoxelPerBlock(network=network)(batch)
        torch.testing.assert_close(network(inputs, *arguments), expected)
        corners.add(expected.storage_offset())
    assert len(corners) == 8
