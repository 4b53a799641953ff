import os
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from helpers import cli, rows_of, save_nifti
from mastiseg import MUSCLES
from mastiseg.pipeline.step4_measure.shape import shapes_of
from mastiseg.pipeline.step5_report.pages import case_pictures

NAMES = ("=1+1", "<b>x&#")


@pytest.fixture(scope="module")
def out(tmp_path_factory, head):
    folder = tmp_path_factory.mktemp("report")
    for name, scan in zip(NAMES, (head[0], head[0].crop(np.s_[:, :, 82:])), strict=True):
        save_nifti(folder / f"in/{name}.nii", scan.voxels, scan.grid.affine)
    assert cli("segment", folder / "in", "--output", folder / "out") == 0
    return folder / "out"


def columns_of(image, muscle):
    return np.nonzero((np.abs(np.asarray(image.convert("RGB"), int) - muscle.colour) < 25).all(axis=-1))[1]


def test_names_stay_text(out):
    assert {row["case"] for row in rows_of(out / "measurements.csv")} == {"'=1+1", "<b>x&#"}
    for page in (out / "index.html", out / NAMES[1] / "report.html"):
        assert "<b>x" not in page.read_text()
        assert "&lt;b&gt;x&amp;#" in page.read_text()
    assert 'href="./%3Cb%3Ex%26%23/report.html"' in (out / "index.html").read_text()


def test_the_page_is_self_contained_and_starts_with_the_checks(out):
    page = (out / NAMES[1] / "report.html").read_text()
    assert page.count("src=") == page.count('src="data:') == 10
    assert page.index("Cut by the field of view") < page.index("<img") < page.index("<table")
    assert "not comparable with those of another protocol" in page


def test_the_patients_right_is_on_the_side_marked_r(result):
    slices, views = case_pictures(result, shapes_of(result.labels))
    for picture in (slices[2], slices[4]):
        right, left = (columns_of(picture.image, muscle).mean() for muscle in MUSCLES[:2])
        assert right < picture.image.width / 2 < left
        assert (picture.left_mark, picture.right_mark) == ("R", "L")


def test_a_real_browser_shows_every_muscle(out, tmp_path):
    browser = shutil.which("chromium") or pytest.skip("needs chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync window-size=1100,1700" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    own = [f"--user-data-dir={tmp_path}/profile", f"--screenshot={tmp_path}/page.png"]
    page = (out / NAMES[0] / "report.html").as_uri()
    subprocess.run([browser, *(f"--{flag}" for flag in flags.split()), *own, page], check=True, timeout=120)
    shot = Image.open(tmp_path / "page.png")
    assert all(len(columns_of(shot, muscle)) > 300 for muscle in MUSCLES)
