"""The report, the index and the review page, in a real browser at a laptop's size."""

import base64
import io
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest
from PIL import Image
from scipy.ndimage import binary_erosion

from helpers import array_of, rows_of
from mastiseg import MUSCLES
from mastiseg.core.segmentation import Checks, Verdict
from mastiseg.pipeline.step4_measure.measures import Measures
from mastiseg.pipeline.step5_report.case_report import write_case_report

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Its scripts must raise nothing, and it must ask no other machine for anything."""
    context, faults, asked = browser.new_context(viewport={"width": 1366, "height": 680}, has_touch=True), [], []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda request: asked.append(request.url))
    yield context.new_page()
    context.close()
    assert faults == []
    assert [url for url in asked if not url.startswith(("http://127.0.0.1:", "file:", "data:"))] == []


@pytest.fixture(scope="module")
def served(segmented, tmp_path_factory):
    """A copy of the results folder, and the address that the command prints for it. Each test has its own case."""
    out = shutil.copytree(segmented, tmp_path_factory.mktemp("served") / "out")
    shutil.copytree(out / "flipped", out / MARKUP)
    line = [sys.executable, "-m", "mastiseg", "review", out, "--no-browser"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield out, server.stdout.readline().strip()
        finally:
            server.kill()


def open_case(page, address, name):
    page.goto(f"{address}#{name}")
    expect(page.locator("[data-stage=ready] h1")).to_have_text(name)


def seen(page, selector=".pane.large canvas"):
    """A canvas as RGB, once it has been drawn."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    url = page.locator(selector).evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).convert("RGB"), int)


def outline_of(pixels, muscle):
    """The (x, y) of the pixels in a muscle's colour."""
    return np.argwhere((np.abs(pixels - muscle.colour) < 9).all(axis=-1))[:, ::-1]


def drag(page, start, end):
    box = page.locator(".pane.large canvas").bounding_box()
    page.mouse.move(box["x"] + float(start[0]), box["y"] + float(start[1]))
    page.mouse.down()
    page.mouse.move(box["x"] + float(end[0]), box["y"] + float(end[1]), steps=3)
    page.mouse.up()


def slice_of(page, pane=".pane.large"):
    seen(page)
    return int(page.locator(f"{pane} .slice").inner_text().split()[0])


@contextmanager
def answered(page, route):
    with page.expect_response(re.compile(rf"/{route}\?")) as answer:
        yield
    assert answer.value.ok


def contoured_ml(path, name):
    """An RTSTRUCT's volume of 2 mm slices, by the shoelace formula."""
    structures = pydicom.dcmread(path)
    [number] = [roi.ROINumber for roi in structures.StructureSetROISequence if roi.ROIName == name]
    [roi] = [roi for roi in structures.ROIContourSequence if roi.ReferencedROINumber == number]
    rings = [np.reshape(contour.ContourData, (-1, 3)).T for contour in roi.ContourSequence]
    return sum(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y, _ in rings) * 2 / 1000


def test_scroll_paint_undo_save_and_reload(page, served):
    def table_ml():
        rows = rows_of(out / "measurements.csv")
        return next(
            float(row["volume_ml"]) for row in rows if (row["case"], row["muscle"]) == ("plan", "masseter_right")
        )

    out, address = served
    open_case(page, address, "plan")
    before_ml, shown = table_ml(), page.locator("#muscles data").first
    first, picture = slice_of(page), seen(page)
    page.locator(".pane.large canvas").hover()
    page.mouse.wheel(0, -100)
    expect(page.locator(".pane.large .slice")).to_have_text(re.compile(f"^{first + 1} "))
    assert np.abs(seen(page) - picture).mean() > 0.5

    outline = outline_of(seen(page), MUSCLES[0])
    x, y = outline[outline[:, 0].argmin()]
    for key in "b]]]]]]":
        page.keyboard.press(key)
    drag(page, (x, y - 20), (x, y + 20))
    expect(shown).not_to_have_text(f"{before_ml:.1f}")
    painted = shown.inner_text()
    page.keyboard.press("m")
    page.keyboard.press("Delete")
    expect(shown).to_have_text("\N{EN DASH}")
    assert not len(outline_of(seen(page), MUSCLES[0]))
    page.keyboard.press("Control+z")
    expect(shown).to_have_text(painted)

    page.reload()
    expect(shown).to_have_text(painted)
    assert table_ml() == before_ml
    with answered(page, "save"):
        page.keyboard.press("Control+s")
    page.reload()
    expect(page.locator("#history")).to_contain_text("revision 1")
    assert f"{table_ml():.1f}" == shown.inner_text() == painted
    assert table_ml() > before_ml + 0.7
    assert contoured_ml(out / "plan/plan_rtstruct.dcm", "Musc_Masseter_R") == pytest.approx(table_ml(), abs=0.25)


@pytest.mark.parametrize("name", ["oblique", "flipped", "tilted"])
def test_a_stroke_on_the_side_marked_l_changes_the_left_muscle(page, served, name):
    out, address = served
    image = nibabel.load(file := out / name / f"{name}_seg.nii.gz")
    before = np.array(image.dataobj)
    open_case(page, address, name)
    page.keyboard.press("1")
    picture = seen(page)
    middle = outline_of(picture, MUSCLES[1]).mean(axis=0)
    assert middle[0] > picture.shape[1] / 2
    expect(page.locator(".pane.large b.right")).to_have_text("L")
    page.keyboard.press("e")
    with answered(page, "save"):
        drag(page, middle, middle)
        page.keyboard.press("a")
    changed = array_of(file) != before
    assert set(before[changed]) == {2}
    assert changed.sum() * abs(np.linalg.det(image.affine)) == pytest.approx(4 / 3 * np.pi * 4**3, rel=0.25)
    hole_mm, muscle_mm = (
        nibabel.affines.apply_affine(image.affine, np.argwhere(m).mean(0)) for m in (changed, before == 2)
    )
    assert hole_mm[0] < -35
    assert np.linalg.norm(hole_mm - muscle_mm) < 8
    expect(page.locator("h1")).not_to_have_text(name)


def test_the_keyboard_signs_off_and_names_and_notes_stay_text(page, served):
    out, address = served
    open_case(page, address, MARKUP)
    other = page.context.new_page()
    open_case(other, address, MARKUP)
    other.route("**/stamp?*", lambda route: route.abort())  # It is not to learn of the changes by itself.
    with answered(page, "save"):
        for key in ("3", "Shift+A", "n"):
            page.keyboard.press(key)
        page.keyboard.type("<b>a</b>")
        page.keyboard.press("Enter")
        page.keyboard.press("r")
    row = next(row for row in rows_of(out / "cases.csv") if row["case"] == MARKUP)
    assert (row["review"], row["review_note"]) == ("rejected", "<b>a</b>")
    assert float(row["review_seconds"]) > 0
    rows = rows_of(out / "measurements.csv")
    assert [row["muscle"] for row in rows if row["case"] == MARKUP and row["volume_ml"]] == ["temporalis_right"]

    other.keyboard.press("Delete")
    expect(other.locator("#warning")).to_contain_text("changed in another tab")
    expect(other.locator("#note")).to_have_value("<b>a</b>")
    assert other.locator("img").count() == page.locator("img").count() == 0


def test_a_landmark_is_dragged(page, served):
    def arch_mm():
        row = next(r for r in rows_of(out / "landmarks.csv") if (r["case"], r["landmark"]) == ("plan", "arch_left"))
        return np.array([float(row[key]) for key in ("l_mm", "p_mm", "s_mm")])

    out, address = served
    before_mm = arch_mm()
    open_case(page, address, "plan")
    page.keyboard.press("l")
    page.get_by_role("button", name="Left arch").click()
    dot = (seen(page) == (255, 159, 240)).all(axis=-1)
    x, y = np.argwhere(binary_erosion(dot, np.ones((3, 3))))[:, ::-1].max(axis=0)
    with answered(page, "save"):
        drag(page, (x, y), (x, y + 20))
        page.keyboard.press("Control+s")
    left, back, up = arch_mm() - before_mm
    assert back > 4
    assert max(abs(left), abs(up)) < 1.5


def test_the_report_needs_no_server(page, segmented, tmp_path):
    page.goto(shutil.copy(segmented / "plan/report.html", tmp_path / "alone.html").as_uri())
    page.wait_for_selector(".live")
    for muscle in MUSCLES:
        page.locator(f"table [data-muscle='{muscle.value}']").first.click()
        picture = seen(page)
        assert (outline_of(picture, muscle)[:, 0].mean() < picture.shape[1] / 2) == (muscle.side == "right")
    page.locator("[data-level=below_arch]").first.click()
    below = slice_of(page)
    page.locator("[data-level=orbital_roof]").first.click()
    rows = [
        row for row in rows_of(segmented / "levels.csv") if (row["case"], row["muscle"]) == ("plan", "masseter_right")
    ]
    rise_mm = float(rows[1]["height_mm"]) - float(rows[0]["height_mm"])
    assert 2 * (slice_of(page) - below) == pytest.approx(rise_mm, abs=6)  # The levels slope a little in the scan.

    first, picture = slice_of(page), seen(page)
    page.keyboard.press("ArrowDown")
    assert slice_of(page) == first - 1
    box, session = page.locator(".pane.large canvas").bounding_box(), page.context.new_cdp_session(page)
    for kind, ys in (("touchStart", [200]), ("touchMove", [230]), ("touchEnd", [])):
        session.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 400, "y": box["y"] + y} for y in ys]}
        )
    assert slice_of(page) == first - 6
    page.keyboard.press("o")
    assert np.ptp(grey := seen(page), axis=-1).max() < 9
    page.get_by_role("button", name="Bone").click()
    assert (seen(page) == 255).mean() < (grey == 255).mean() / 2

    page.emulate_media(media="print")
    expect(page.locator(".viewer")).to_be_hidden()
    expect(page.locator(".on-paper img")).to_be_visible()


def test_a_doubt_leads_to_its_muscle(page, result, tmp_path):
    doubt = {MUSCLES[5]: Verdict("doubtful", "it looks odd")}
    doubtful = replace(result, checks=Checks(result.checks.verdicts | doubt), landmarks=None)
    write_case_report(tmp_path, "case", doubtful, {}, Measures(), shipped_model=True)
    page.goto((tmp_path / "report.html").as_uri())
    page.locator(".legend button").first.click()
    assert not len(outline_of(seen(page), MUSCLES[5]))
    page.locator(".outcome").get_by_role("button", name="left lateral pterygoid").click()
    assert len(outline_of(seen(page), MUSCLES[5])) > 100


def test_the_index_sorts_and_filters(page, segmented):
    page.goto((segmented / "index.html").as_uri())
    names = page.locator("tbody tr:visible td:nth-child(2)")
    volumes = {
        r["case"]: float(r["volume_ml"])
        for r in rows_of(segmented / "measurements.csv")
        if r["muscle"] == "masseter_left"
    }
    page.get_by_role("button", name="Left masseter").click()
    expect(names).to_have_text(sorted(volumes, key=volumes.get))
    for _ in range(2):
        page.get_by_role("button", name="Case").click()
    expect(names).to_have_text(sorted(volumes, reverse=True))
    page.locator("#words").fill("PLAN")
    expect(names).to_have_text(["plan"])
    page.wait_for_function("() => document.querySelector('img').naturalWidth > 100")
    page.locator("#state").select_option("rejected")
    expect(names).to_have_count(0)
