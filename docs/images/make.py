"""Takes the README's picture of the review page, on the average head: python docs/images/make.py"""

import shutil
import tempfile
import threading
from pathlib import Path

from playwright.sync_api import sync_playwright

import mastiseg
from mastiseg.core.files import AVERAGE_HEAD
from mastiseg.interfaces.review.serving import review_server
from mastiseg.io.write.to_nifti import write_scan
from mastiseg.training.simulate.copies import deformed_head

with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
    scans, results = Path(folder, "scans"), Path(folder, "results")
    for seed in (1, 2, 3):
        write_scan(scans / f"deformed_{seed}.nii", deformed_head(seed)[0])
    shutil.copy(AVERAGE_HEAD, scans)
    mastiseg.segment_all([scans], results, options=mastiseg.Options(report=False, conventional_ct=True))
    with review_server(results) as server:
        threading.Thread(target=server.waitress.run, daemon=True).start()
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 680})
        page.goto(f"{server.address}#deformed_1")
        page.wait_for_selector("[data-stage=ready]")
        page.keyboard.press("a")
        page.wait_for_selector("#hint:has-text('accepted')")
        page.get_by_title("average_head").click()
        page.wait_for_selector("[data-stage=ready] h1:text('average_head')")
        for key in "vb":
            page.keyboard.press(key)
        page.wait_for_selector("#figures[aria-busy=false]")
        page.wait_for_selector("#hint", state="hidden")
        page.screenshot(path=Path(__file__).with_name("review.png"))
