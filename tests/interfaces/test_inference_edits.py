"""Each edit of the inference and evaluation configs takes effect, or is refused by name."""

import json

import nibabel
import numpy as np
import pytest
from monai.metrics import compute_average_surface_distance, compute_hausdorff_distance
from monai.networks import one_hot
from torch import tensor

import mastiseg
from helpers import array_of, cli, ct_slices, mean_dice, rows_of, save_nifti, save_series
from mastiseg import MastisegError, SettingError
from mastiseg.interfaces.bundle.workflow import parse_config, run_config

SHIPPED = parse_config(["inference.json"], {})
PRE, POST = SHIPPED["preprocessing#transforms"], SHIPPED["postprocessing#transforms"]


@pytest.fixture(scope="module")
def scan(tmp_path_factory, head):
    """Thick slices, stored in another order than the network's, with an intercept."""
    stored = head[0].crop(np.s_[::-1, ::-1, ::3])
    image = nibabel.Nifti1Image((stored.voxels + 1100).astype(np.uint16), stored.grid.affine)
    image.header.set_slope_inter(1, -1100)
    nibabel.save(image, path := tmp_path_factory.mktemp("scan") / "a.nii")
    return path


@pytest.fixture(scope="module")
def expected(default_segmenter, scan):
    return default_segmenter(scan).mask


def run(scan, folder, **edits):
    settings = {"dataset_dir": str(scan), "output_dir": str(folder), "report": False}
    run_config(["inference.json"], settings | {key.replace("__", "#"): value for key, value in edits.items()})
    return array_of(folder / "a/a_seg.nii.gz")


def relabelled(before, after):
    return {"_target_": "MapLabelValued", "keys": "pred", "orig_labels": before, "target_labels": after}


def test_the_bundle_and_the_command_are_one_method(scan, tmp_path, expected, capsys):
    assert mean_dice(run(scan, tmp_path), expected) >= 0.999
    assert cli("segment", scan, "--output", tmp_path, "--no-report") == 0
    assert "done before" in capsys.readouterr().err


def test_they_agree_on_dicom_too(tmp_path, head, default_segmenter):
    stored = head[0].crop(np.s_[:, :, ::3])
    save_series(tmp_path / "a", ct_slices(stored.voxels, stored.grid.affine))
    assert (
        mean_dice(
            run(tmp_path / "a", tmp_path / "out", formats="nifti,rtstruct"), default_segmenter(tmp_path / "a").mask
        )
        >= 0.999
    )


def test_an_appended_transform_is_written_and_measured(scan, tmp_path, expected):
    trim = {"_target_": "Lambdad", "keys": "pred", "func": "$lambda x: x * (x.roll(1, 1) == x)"}
    mask = run(scan, tmp_path, postprocessing__transforms=[*POST, trim])
    trimmed = expected * (np.roll(expected, 1, 0) == expected)
    assert mean_dice(mask, trimmed) >= 0.999
    volume_ml = float(rows_of(tmp_path / "measurements.csv")[0]["volume_ml"])
    assert volume_ml == pytest.approx((trimmed == 1).sum() * 0.003, rel=0.002)


def test_an_appended_transform_is_checked(scan, tmp_path):
    with pytest.raises(MastisegError, match="wrong side"):
        run(scan, tmp_path, postprocessing__transforms=[*POST, relabelled([1, 2], [2, 1])])


def test_changed_preprocessing_never_keeps_the_old_mask(scan, tmp_path):
    def method():
        return json.loads((tmp_path / "a/record.json").read_text())["method_sha256"]

    before, hashes = run(scan, tmp_path), [method()]
    for high in (500, 400):
        with pytest.raises(MastisegError, match="other weights or settings"):
            run(scan, tmp_path, preprocessing__transforms__2__a_max=high)
        assert (run(scan, tmp_path, preprocessing__transforms__2__a_max=high, overwrite=True) != before).any()
        hashes.append(method())
    assert len(set(hashes)) == 3


@pytest.mark.parametrize(
    "inferer",
    [
        {"_target_": "SimpleInferer"},
        {"_target_": "SlidingWindowInferer", "roi_size": [112, 112, 112], "mode": "gaussian"},
    ],
)
def test_monais_inferers(scan, tmp_path, expected, inferer):
    assert 0.95 < mean_dice(run(scan, tmp_path, inferer=inferer), expected) < 1


@pytest.mark.parametrize("reader", ["NibabelReader", "ITKReader"])
def test_monais_loader_and_saver(scan, tmp_path, expected, reader):
    reader == "NibabelReader" or pytest.importorskip("itk")
    load = {"_target_": "LoadImaged", "keys": "image", "reader": reader, "ensure_channel_first": True}
    reorient = {"_target_": "Orientationd", "keys": "image", "axcodes": "ASR"}
    save = {"_target_": "SaveImaged", "keys": "pred", "output_dir": str(tmp_path / "saved"), "separate_folder": False}
    mask = run(
        scan, tmp_path, preprocessing__transforms=[load, reorient, *PRE[1:]], postprocessing__transforms=[*POST, save]
    )
    assert mean_dice(mask, expected) >= 0.999
    saved = nibabel.load(tmp_path / "saved/a_trans.nii.gz")
    assert (saved.get_fdata() == mask).all()
    np.testing.assert_allclose(saved.affine, nibabel.load(scan).affine, atol=1e-4)


@pytest.mark.parametrize(
    "steps",
    [
        [{"_target_": "Activationsd", "keys": "pred", "softmax": True}, *POST],
        [{"_target_": "AsDiscreted", "keys": "pred", "argmax": True}, *POST],
        [{"_target_": "AsDiscreted", "keys": "pred", "argmax": True}],
    ],
)
def test_monais_usual_postprocessing(scan, tmp_path, expected, steps):
    assert mean_dice(run(scan, tmp_path, postprocessing__transforms=steps), expected) > 0.96


def test_an_untrained_network_is_refused(scan, tmp_path):
    with pytest.raises(SettingError, match="network_def comes from the weights file"):
        run(scan, tmp_path / "out", network_def={"_target_": "SegResNet", "out_channels": 9})
    assert not (tmp_path / "out").exists()


def test_evaluation_is_in_millimetres_beside_a_stock_metric(scan, tmp_path, head, expected):
    label = head[1].values[::-1, ::-1, ::3]
    save_nifti(tmp_path / "label.nii", label, nibabel.load(scan).affine)
    (tmp_path / "list.json").write_text(json.dumps({"test": [{"image": str(scan), "label": "label.nii"}]}))
    stock = {"_target_": "MeanIoUHandler", "include_background": False}
    stock["output_transform"] = "$monai.handlers.from_engine(['pred', 'label'])"
    settings = {
        "dataset_dir": str(tmp_path / "list.json"),
        "output_dir": str(tmp_path),
        "additional_metrics#iou": stock,
    }
    run_config(["evaluate.json"], settings)

    pair = [one_hot(tensor(each[20:-20, 30:-30].copy())[None, None], 9) for each in (expected, label)]
    overlaps = [((expected == v) & (label == v)).sum() / ((expected == v) | (label == v)).sum() for v in range(1, 9)]
    assert {row["metric"]: float(row["value"]) for row in rows_of(tmp_path / "overall.csv")} == pytest.approx(
        {
            "val_mean_dice": mean_dice(expected, label),
            "val_hd95_mm": float(compute_hausdorff_distance(*pair, percentile=95, spacing=[1, 1, 3]).mean()),
            "val_surface_distance_mm": float(
                compute_average_surface_distance(*pair, symmetric=True, spacing=[1, 1, 3]).mean()
            ),
            "iou": np.mean(overlaps),
        },
        rel=0.01,
    )


def test_segment_all_does_every_scan_inside_someone_elses_distributed_job(scan, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("RANK", "3")
    assert [outcome.status for outcome in mastiseg.segment_all(scan, tmp_path)] == ["done"]
    assert len(rows_of(tmp_path / "measurements.csv")) == 8
