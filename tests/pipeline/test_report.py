import base64
import io
import itertools
import json
import re
import zlib
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage.color import deltaE_ciede2000, rgb2lab

from helpers import cli, motion, regrid, rows_of, save_nifti
from mastiseg import MUSCLES
from mastiseg.core.geometry import Grid
from mastiseg.core.label_map import LabelMap
from mastiseg.core.scan import Scan
from mastiseg.pipeline.step4_measure.shape import shapes_of
from mastiseg.pipeline.step5_report.cohort_index import IndexEntry, most_doubtful_first
from mastiseg.pipeline.step5_report.viewer.packing import packed
from mastiseg.pipeline.step5_report.viewer.view_grid import view_grid
from mastiseg.pipeline.step5_report.viewer.view_volume import view_volume
from mastiseg.pipeline.step5_report.views_3d import PIXEL_MM, upright_pictures, upright_shapes

NAMES = ("=1+1", "<b>x&#")
# Machado, Oliveira and Fernandes (2009), for linear RGB.
SIGHTS = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.fixture(scope="module")
def out(tmp_path_factory, head):
    folder = tmp_path_factory.mktemp("report")
    for name, scan in zip(NAMES, (head[0], head[0].crop(np.s_[:, :, 82:])), strict=True):
        save_nifti(folder / f"in/{name}.nii", scan.voxels, scan.grid.affine)
    assert cli("segment", folder / "in", "--output", folder / "out", "--augment", "none") == 0
    return folder / "out"


@pytest.fixture(scope="module")
def view(result):
    return view_volume(result, view_grid(result, 6, 10**7))


def test_names_stay_text(out):
    assert {row["case"] for row in rows_of(out / "measurements.csv")} == {"'=1+1", "<b>x&#"}
    for page in (out / "index.html", out / NAMES[1] / "report.html"):
        assert "<b>x" not in page.read_text()
        assert "&lt;b&gt;x&amp;#" in page.read_text()
    assert 'href="./%3Cb%3Ex%26%23/report.html"' in (out / "index.html").read_text()


def test_the_page_is_self_contained_and_starts_with_the_checks(out):
    page = (out / NAMES[1] / "report.html").read_text()
    assert page.count("src=") == page.count('src="data:') > 0
    assert page.index("Cut by the field of view") < page.index("<canvas") < page.index("<table")
    assert "not comparable with those of another protocol" in page


def test_the_page_holds_the_muscles_box_and_no_more(out):
    data = json.loads(re.search(r'id="voxels">(.*?)</script>', (out / NAMES[0] / "report.html").read_text())[1])
    shape = data["about"]["shape"]
    labels = np.frombuffer(zlib.decompress(base64.b64decode(data["labels"])), np.uint8).reshape(shape, order="F")
    inside = np.argwhere(labels)
    assert (np.r_[inside.min(axis=0), shape - inside.max(axis=0)] * np.tile(data["about"]["spacing"], 2)).max() <= 9
    volumes = [float(row["volume_ml"]) for row in rows_of(out / "measurements.csv") if row["case"] == "'=1+1"]
    assert np.bincount(labels.ravel())[1:] * np.prod(data["about"]["spacing"]) / 1000 == pytest.approx(
        volumes, rel=1e-3
    )


def test_even_pure_noise_fits_in_a_report(view):
    noise = np.random.default_rng(0).integers(0, 256, (240, 240, 240), np.uint8)
    voxels = packed(replace(view, codes=noise, grid=Grid(noise.shape, np.eye(4))), 3_000_000)
    assert sum(map(len, voxels.values())) < 3_000_000
    assert Image.open(io.BytesIO(base64.b64decode(voxels["codes"]))).size == (16 * 240, 15 * 240)


@pytest.mark.parametrize(("degrees", "max_voxels"), [(0, 10**7), (0, 500_000), (0, 150_000), (35, 10**6)])
def test_the_view_shows_each_voxel_where_it_lies(result, degrees, max_voxels):
    turn = motion((0, degrees, 0))
    turned = replace(result, to_head=result.to_head @ turn)
    view = view_volume(turned, view_grid(turned, 6, max_voxels))
    assert view.grid.size <= 1.1 * max_voxels
    assert abs(view.grid.axes[0, 2]) == pytest.approx(np.sin(np.radians(degrees)), abs=0.2)
    onto = (result.scan.grid.affine, view.grid.shape, view.grid.affine)
    assert np.mean(view.labels == regrid(result.labels.values, *onto, order=0)) > 0.9995
    hu = regrid(result.scan.intensities(), *onto, fill=-1000) * view.scale.gain + view.scale.offset
    assert np.corrcoef(view.code_hu[view.codes].ravel(), hu.ravel())[0, 1] > 0.97


def test_the_window_shows_pterygoids_that_shading_has_darkened(result):
    scan, mask = result.scan.crop(box := np.s_[::2, ::2, ::2]), result.mask[box]
    from_midline_mm = np.abs(scan.grid.to_patient(np.indices(mask.shape).T).T[0])
    shading = np.interp(from_midline_mm, (38, 50), (300, 0)) * (scan.intensities() > -500)
    shaded = replace(result, scan=Scan(scan.intensities() - shading, scan.grid), labels=LabelMap(mask, scan.grid))
    view = view_volume(shaded, view_grid(shaded, 6, 10**7))
    greys = np.interp(view.code_hu, view.window, (0, 1))[view.codes]
    medians = [np.median(greys[view.labels == muscle.value]) for muscle in MUSCLES]
    assert 0.35 < min(medians) < max(medians) - 0.2 < 0.6


def test_each_3d_view_shows_one_side_to_scale_with_its_bone(result, view):
    def showing(picture, muscle):
        pixels = np.asarray(picture.image, float) + 1e-6
        return pixels @ muscle.colour / np.linalg.norm(pixels, axis=-1) / np.linalg.norm(muscle.colour) > 0.9998

    shapes = upright_shapes([shapes_of(result.labels)[muscle] for muscle in MUSCLES[:3]], view.grid.axes)
    bare, boned = upright_pictures(shapes), upright_pictures(shapes, bone=view)
    assert [each.caption for each in bare[::3]] == ["Right side, from outside", "Left side, from inside"]
    assert [showing(each, MUSCLES[2]).any() for each in bare] == [True, True, False, False]
    rows, columns = np.nonzero((np.asarray(bare[2].image) < 255).any(axis=-1))
    assert np.ptp(rows) * PIXEL_MM == pytest.approx(np.ptp(np.argwhere(view.labels == 2)[:, 2]), abs=2.5)
    # The masseter lies further forward than the middle of the temporalis's fan.
    assert (bare[2].left_mark, bare[0].left_mark) == ("Front", "Back")
    assert columns.mean() < bare[2].image.width / 2 < np.nonzero(showing(bare[0], MUSCLES[0]))[1].mean()
    assert (np.asarray(boned[0].image) == 255).mean() < (np.asarray(bare[0].image) == 255).mean() - 0.2


@pytest.mark.parametrize("sight", SIGHTS)
def test_the_muscles_of_a_side_differ_in_colour_for_the_colour_blind(sight):
    seen = ((np.array([muscle.colour for muscle in MUSCLES]) / 255) ** 2.2 @ np.transpose(SIGHTS[sight])).clip(0, 1)
    labs = dict(zip(MUSCLES, rgb2lab(seen ** (1 / 2.2)), strict=True))
    pairs = [(a, b) for a, b in itertools.combinations(MUSCLES, 2) if a.side == b.side]
    assert min(deltaE_ciede2000(labs[a], labs[b]) for a, b in pairs) > 15


def test_the_most_doubtful_come_first_and_the_reviewed_last():
    def entry(name, doubtful=0, certainty=0.9, review=None):
        verdicts = {muscle.name: "doubtful" for muscle in MUSCLES[:doubtful]}
        facts = {"doubts": ["odd"] * bool(doubtful), "verdicts": verdicts, "certainty": certainty, "review": review}
        return IndexEntry(name=name, notes=[], volumes_ml={}, corrected=False, report=True, columns={}, **facts)

    entries = [entry("a", 0, 0.5, "accepted"), entry("b"), entry("c", 0, 0.85), entry("d", 1, 0.5), entry("e", 2)]
    assert "".join(each.name for each in most_doubtful_first(entries)) == "edcba"
