"""Time the review page in a real browser, on a 0.3 mm CBCT and a list of 2,000 cases. Run it on an idle machine.

python benchmarks/review.py [--work DIR] [--cases NUMBER]
"""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import fire
from playwright.sync_api import Page, sync_playwright

import mastiseg
from inputs import Bench
from mastiseg.pipeline.store.cases import Store
from mastiseg.pipeline.store.record_file import RECORD_NAME
from mastiseg.pipeline.store.tables import write_tables
from timing import table

REPEATS = 5
_LOOKING_SECONDS = 3.0
"""Before each step, as a reviewer would. The next case is fetched meanwhile."""
_FRAME = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
# One notch of the wheel for each frame, counting only the frames that show another slice.
_SCROLL = """async (pane) => {
  const [canvas, caption, shown] = [pane.querySelector("canvas"), pane.querySelector(".slice"), new Set()];
  const start = performance.now();
  for (let step = 0; step < 80; step++) {
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: -100 }));
    await new Promise(requestAnimationFrame);
    shown.add(caption.textContent);
  }
  return (1000 * shown.size) / (performance.now() - start);
}"""


def main(work: str = "output/benchmarks", cases: int = 2000) -> None:
    bench = Bench(Path(work).resolve(), [], [], [], "", "")
    made, scan = bench.empty("review_case"), bench.scan("cbct", ".nii.gz")
    mastiseg.segment_all([scan], made)
    small, large = (_cohort(made / "cbct", bench.empty(f"review_{n}"), n) for n in (3 * REPEATS, cases))
    row = table("Step", "Target", "Median", "Worst")

    def report(step: str, target: str, values: list[float], worst: Callable[[list[float]], float] = max) -> None:
        row(step, target, statistics.median(values), worst(values))

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        with _served(page, small):
            far_apart = [f"case_{number:04d}" for number in range(3 * REPEATS - 1, 0, -3)]
            report("A case opens, s", "1.5", [_timed(page, _opening(page, name)) for name in far_apart])
            for step, key in (("The next opens, s", "ArrowRight"), ("The next opens, while one is saved, s", "a")):
                report(step, "0.3", [_timed(page, _stepping(page, key)) for _ in range(REPEATS)])
            page.wait_for_timeout(1000 * _LOOKING_SECONDS)
            rates = [_scrolling(page) for _ in range(6)]
            report("Scrolling in each plane, slices a second", "30", rates, min)
            strokes, saves = _correcting(page)
            report("A stroke is shown, s", "", strokes)
            report("Saving, with report and tables, s", "2", saves)
        with _served(page, large) as address:
            report(
                f"The list of {cases:,} opens, s", "1", [_timed(page, _listing(page, address)) for _ in range(REPEATS)]
            )
            page.wait_for_selector("[data-stage=ready]")
            report(f"Saving among {cases:,}, s", "", _correcting(page)[1])


def _cohort(case: Path, output: Path, count: int) -> Path:
    """Copies of one case. Only the first few, which get opened, have more than their record."""
    for number in range(count):
        folder = output / f"case_{number:04d}"
        if number < 3 * REPEATS:
            shutil.copytree(case, folder)
        else:
            folder.mkdir()
            shutil.copy(case / RECORD_NAME, folder)
    write_tables(Store(output))
    return output


@contextmanager
def _served(page: Page, output: Path) -> Iterator[str]:
    line = [sys.executable, "-m", "mastiseg", "review", str(output), "--no-browser"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            page.goto(address := server.stdout.readline().strip())
            page.wait_for_selector("[data-stage=ready]")
            yield address
        finally:
            server.kill()


def _timed(page: Page, step: Callable[[], object]) -> float:
    """Until the frame after the step has been drawn."""
    page.wait_for_timeout(1000 * _LOOKING_SECONDS)
    start = time.perf_counter()
    step()
    page.evaluate(_FRAME)
    return time.perf_counter() - start


def _until(page: Page, selector: str) -> None:
    """Looks at every frame, where Playwright's own waiting backs off."""
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector)


def _opening(page: Page, name: str) -> Callable[[], object]:
    """A case that is in neither the browser nor the server."""
    return lambda: (page.dispatch_event(f"[title={name}]", "click"), _until(page, "[data-stage=ready]"))


def _stepping(page: Page, key: str) -> Callable[[], object]:
    return lambda: (page.keyboard.press(key), _until(page, "[data-stage=ready]"))


def _listing(page: Page, address: str) -> Callable[[], object]:
    page.goto("about:blank")
    return lambda: (page.goto(address), _until(page, "#cases button"))


def _scrolling(page: Page) -> float:
    for key in ("v", "7", *["PageDown"] * 4):
        page.keyboard.press(key)
    return float(page.locator(".pane.large").evaluate(_SCROLL))


def _correcting(page: Page) -> tuple[list[float], list[float]]:
    """The times of a stroke of the eraser across a pane, and of the save after it, at several heights."""
    strokes, saves, box = [], [], page.locator(".pane.large canvas").bounding_box()
    for key in "1e":
        page.keyboard.press(key)
    for _ in range(REPEATS):
        for _ in range(4):
            page.keyboard.press("ArrowUp")
        page.mouse.move(box["x"] + 0.15 * box["width"], box["y"] + 0.3 * box["height"])
        page.mouse.down()
        page.mouse.move(box["x"] + 0.15 * box["width"], box["y"] + 0.7 * box["height"], steps=30)
        strokes.append(_timed(page, lambda: (page.mouse.up(), _until(page, "[data-action=save]:enabled"))))
        saves.append(
            _timed(page, lambda: (page.keyboard.press("Control+s"), _until(page, "[data-action=save]:disabled")))
        )
    return strokes, saves


if __name__ == "__main__":
    fire.Fire(main)
