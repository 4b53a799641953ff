"""The bundle as MONAI's tools and the model zoo use it."""

import json
import os
import shutil
import zipfile

import numpy as np
import pytest
import torch

from helpers import ROOT, array_of, cli, mean_dice, python, rows_of, save_nifti, torchrun
from mastiseg import __version__, read_scan
from mastiseg.networks.checkpoint import load_model
from mastiseg.pipeline.step1_locate.crop import crop_to_jaws

pytestmark = pytest.mark.slow

NAME = "masticatory_muscle_segmentation"


@pytest.fixture(scope="module")
def test_set(tmp_path_factory, head):
    folder = tmp_path_factory.mktemp("test_set")
    for name, voxels in (("a", head[0].voxels), ("b", head[0].voxels + 5), ("blank", head[0].voxels * 0)):
        save_nifti(folder / f"imagesTs/{name}.nii", voxels, head[0].grid.affine)
        save_nifti(folder / f"labelsTs/{name}.nii", head[1].values, head[0].grid.affine)
    return folder


def test_required_files_and_metadata(bundle):
    required = (
        "LICENSE configs/inference.json configs/logging.conf docs/README.md docs/data_license.txt models/model.pt"
    )
    assert [name for name in required.split() if not (bundle / name).is_file()] == []
    assert max(path.stat().st_size for path in bundle.rglob("*")) < 25e6
    metadata = json.loads((bundle / "configs/metadata.json").read_text())
    assert metadata["version"] == __version__
    assert metadata["version"] in metadata["changelog"]


def test_the_zoos_checks_and_load(bundle, tmp_path):
    code = f"""
import torch
from monai.bundle import ConfigWorkflow, ckpt_export, load, verify_net_in_out
root = {str(bundle)!r}
for kind in ("train", "inference"):
    workflow = ConfigWorkflow(f"{{root}}/configs/{{kind}}.json", workflow_type=kind)
    workflow.initialize()
    assert workflow.check_properties() == [], workflow.check_properties()
files = dict(config_file=f"{{root}}/configs/inference.json", meta_file=f"{{root}}/configs/metadata.json")
verify_net_in_out("network_def", n=4, **files)
ckpt_export("network_def", "model.ts", f"{{root}}/models/model.pt", **files)
torch.save(load({NAME!r}, bundle_dir={str(bundle.parent)!r}).state_dict(), "loaded.pt")
"""
    python("-c", code, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(bundle)})
    trained, image = load_model(), torch.rand(1, 1, 32, 32, 32)
    torch.testing.assert_close(torch.load(tmp_path / "loaded.pt"), trained.outliner.state_dict())
    torch.testing.assert_close(torch.jit.load(tmp_path / "model.ts").eval()(image), trained(image))


@pytest.mark.parametrize("run_id", ["inference", "run"])
def test_inference_from_another_folder_equals_the_api(bundle, tmp_path, head_file, default_result, run_id):
    words = ("--config_file", bundle / "configs/inference.json", "--dataset_dir", head_file.parent)
    python("-m", "monai.bundle", "run", run_id, *words, "--output_dir", "out", cwd=tmp_path)
    assert mean_dice(array_of(tmp_path / "out/head/head_seg.nii.gz"), default_result.mask) >= 0.999


@pytest.mark.parametrize(
    ("config", "words", "message"),
    [
        ("train", ("--epocsh", 5), "did you mean 'epochs'"),
        ("inference", ("--dataset_dir", "x", "--weights", "LICENSE"), "not a PyTorch weights file"),
        ("evaluate", ("--datset_dir", "x"), "did you mean 'dataset_dir'"),
    ],
)
def test_mistakes_stop_a_bundle_run(tmp_path, config, words, message):
    words = ("--config_file", f"configs/{config}.json", "--output_dir", tmp_path / "out", *words)
    done = python("-m", "monai.bundle", "run", "run", *words, check=False)
    assert done.returncode != 0
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.rare
def test_evaluation_shards_merges_and_counts_a_refusal_as_misses(tmp_path, test_set, head, default_result):
    words = ("--config_file", "configs/evaluate.json", "--dataset_dir", test_set, "--output_dir", tmp_path)
    torchrun("-m", "monai.bundle", "run", "evaluate", *words)
    rows = rows_of(tmp_path / "metrics.csv")
    assert [row["case"] for row in rows] == ["a"] * 8 + ["b"] * 8 + ["blank"] * 8
    assert np.mean([float(row["dice"]) for row in rows[:8]]) == pytest.approx(
        mean_dice(default_result.mask, head[1].values), abs=2e-3
    )
    assert {(row["dice"], row["hd95_mm"]) for row in rows[16:]} == {("0", "inf")}
    assert rows_of(tmp_path / "summary.csv")[-1]["misses"] == "8"


def test_inference_shards_and_does_every_case_once(tmp_path, test_set):
    words = ("-m", "mastiseg", "segment", *(test_set / f"imagesTs/{name}.nii" for name in "ab"), "--output", tmp_path)
    log = torchrun(*words).stderr
    assert (log.count("a: checks passed"), log.count("b: checks passed"), log.count("done before")) == (1, 1, 0)
    assert [row["case"] for row in rows_of(tmp_path / "measurements.csv")] == ["a"] * 8 + ["b"] * 8


@pytest.mark.parametrize("suffix", [".ts", ".onnx"])
def test_exports_give_the_same_mask_on_a_real_head(tmp_path, data, default_segmenter, suffix):
    crop = crop_to_jaws(read_scan(data / "heads/imagesTr/chum_001.nii.gz"), default_segmenter.model)
    network, path = load_model(), tmp_path / f"model{suffix}"
    image = network.about.outliner.window(torch.from_numpy(crop.image_hu))[None, None].contiguous()
    runtime = pytest.importorskip("onnxruntime") if suffix == ".onnx" else None
    assert cli("export", path) == 0
    with torch.no_grad():
        logits = (
            runtime.InferenceSession(path).run(["pred"], {"image": image.numpy()})[0]
            if runtime
            else torch.jit.load(path)(image).numpy()
        )
        assert mean_dice(logits.argmax(1), network(image).argmax(1).numpy()) > 0.9999


def test_the_wheel_works_from_a_folder_with_its_own_scripts(tmp_path):
    pytest.importorskip("build")
    python("-m", "build", "--outdir", tmp_path, ROOT)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/__init__.py").write_text("raise ImportError('not ours')")
    code = (
        "import socket, mastiseg.interfaces.cli; socket.socket.connect = None; assert 'site' in mastiseg.__path__[0];"
        "mastiseg.interfaces.cli.main(['demo']); mastiseg.interfaces.cli.main(['train', '--epoch-length', '1'])"
    )
    python("-c", code, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")})
    assert array_of(tmp_path / "output/demo/average_head/average_head_seg.nii.gz").max() == 8
    assert (tmp_path / "runs/train/model.pt").is_file()

    shutil.rmtree(tmp_path / "scripts")
    site = tmp_path / "site/mastiseg"
    words = ("--config_file", site / "configs/inference.json", "--dataset_dir", site / "models/average_head.nii.gz")
    python("-m", "monai.bundle", "run", *words, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site.parent)})
    masks = (array_of(tmp_path / f"output/{each}average_head/average_head_seg.nii.gz") for each in ("", "demo/"))
    assert mean_dice(*masks) >= 0.999
