"""The ``sh``, ``bash`` and ``python`` blocks in the docs are run, on small stand-ins for the user's files."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers import ROOT, loopback_only, python, save_nifti
from mastiseg.interfaces.bundle.workflow import run_config

PAGES = ["segmenting", "cohorts", "measurements", "training", "validation"]
PAGES += [pytest.param(page, marks=pytest.mark.rare) for page in ("model-zoo", "multi-gpu")]


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)


@pytest.fixture
def folder(tmp_path, head):
    scan, labels = head[0].crop(np.s_[:, :, ::2]), head[1].values[:, :, ::2]
    for name in (
        "scans/head.nii.gz",
        "scans/later.nii.gz",
        *(f"dataset/imagesT{x}.nii" for x in ("r/a", "r/b", "s/c")),
    ):
        save_nifti(tmp_path / name, scan.voxels + ("later" in name), scan.grid.affine)
        if "images" in name:
            save_nifti(tmp_path / name.replace("images", "labels"), labels, scan.grid.affine)
    for name in ("configs", "scripts", "models"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_commands(page, folder):
    script = re.sub(r"--epochs \d+", "--epochs 1 --epoch_length 2", "\n".join(blocks(page, "sh|bash")))
    assert "mastiseg" in script
    if "onnx" in script:
        pytest.importorskip("onnx")
    for table in blocks(page, "csv")[:1]:
        (folder / "cohort.csv").write_text(table)
    stand_ins = 'scontrol() { echo 127.0.0.1; }; srun() { "$@"; }\n'
    slurm = {"SLURM_NNODES": "1", "SLURM_GPUS_ON_NODE": "2", "SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": "here"}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    line = [*(loopback_only() if "torchrun" in script else []), "bash", "-ec", stand_ins + script]
    done = subprocess.run(line, cwd=folder, env=os.environ | slurm | {"PATH": path}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    outputs = re.findall(r"--output(?:_dir)? (\S+)", script)
    assert [name for name in outputs if not any((folder / name).iterdir())] == []


@pytest.mark.slow
@pytest.mark.parametrize("number", range(6))
def test_overlays(folder, monkeypatch, number):
    overlays = blocks("changing-the-bundle", "json")
    assert len(overlays) == 6
    config = ["inference", "inference", "evaluate", "train", "train", "train"][number]
    short = {"epochs": 1, "epoch_length": 1, "patch_size": [32] * 3} if config == "train" else {}
    source = "scans/head.nii.gz" if config == "inference" else "dataset"
    monkeypatch.chdir(folder)
    run_config([f"{config}.json"], json.loads(overlays[number]) | short | {"dataset_dir": source, "output_dir": "out"})
    assert any((folder / "out").iterdir())


def test_python(folder):
    assert "head done" in python("-c", *blocks("python", "python"), cwd=folder).stdout


def test_make_label_starts_the_command_that_the_label_tests_run():
    [line] = blocks("monai-label", "sh")
    shutil.which("make") or pytest.skip("needs make")
    planned = subprocess.run([*line.split(), "--dry-run"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert 'mastiseg label "scans"' in planned


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(",", "").replace(" ", "-") for heading in headings], (
                    page.name,
                    anchor,
                )
