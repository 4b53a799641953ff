"""Time segmenting through every interface, beside the nnU-Net baseline. Run it on an idle machine.

python benchmarks/speed.py [--work DIR] [--heads DATASET] [--label-python PYTHON] [--only cbct,ct]
"""

import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request
from itertools import pairwise
from pathlib import Path

import fire
import numpy as np
import torch

import mastiseg
from baseline import tile_count, tile_seconds
from inputs import FORMS, GRIDS, scan_file
from mastiseg.check.result import conclude
from mastiseg.files import BUNDLE_NAME
from mastiseg.locate.crop import crop_to_jaws
from mastiseg.outline.draw import draw
from mastiseg.outline.score import score
from mastiseg.write.nifti import write_mask
from timing import command, seconds, table


def main(work: str = "output/benchmarks", heads: str = "", label_python: str = "", only: tuple = tuple(GRIDS)) -> None:
    folder, segmenter = Path(work).resolve(), mastiseg.Segmenter()
    names = only.split(",") if isinstance(only, str) else only
    scans = {(name, form): scan_file(folder, name, form) for name in names for form in FORMS}
    scans |= {(path.name[:-7], ".nii.gz"): path for path in Path(heads).glob("imagesTs/*") if heads}
    print(f"One baseline tile takes {tile_seconds():.2f} s with {torch.get_num_threads()} threads.")

    row = table("Scan", "Form", "Baseline, s", "File to mask", "With report", "Whole command", "Peak, GB")
    for (name, form), path in scans.items():
        baseline = tile_count(segmenter(path)) * tile_seconds()
        times = [in_process(path, folder, segmenter, measure=measure) for measure in (False, True)]
        whole, peak = command("mastiseg", "segment", path, "--output", folder / "out", "--overwrite")
        row(name, form, baseline, *(f"{each:.2f} s, {baseline / each:.0f}x" for each in (*times, whole)), peak)

    row = table("Scan (.nii), s", "Read", "Find and crop", "Network", "Draw", "Check", "Write")
    for name in names:
        row(name, *np.median([stages(scans[name, ".nii"], folder, segmenter) for _ in range(3)], axis=0))

    row = table("Scan (.nii), s", "Python, no files", "Bundle run, whole", "MONAI Label request")
    requests = (
        label_requests(label_python, {name: scans[name, ".nii"] for name in names}, folder) if label_python else {}
    )
    for name in names:
        path = scans[name, ".nii"]
        words = ("--config_file", "configs/inference.json", "--dataset_dir", path, "--output_dir", folder / "out")
        bundle, _ = command("monai.bundle", "run", "inference", *words, "--overwrite", "true")
        row(name, seconds(lambda path=path: segmenter(path)), bundle, requests.get(name, "not run"))

    print(f"\nmastiseg --help takes {min(command('mastiseg', '--help')[0] for _ in range(3)):.2f} s.")


def in_process(path: Path, folder: Path, segmenter: mastiseg.Segmenter, **options: object) -> float:
    def run() -> None:
        shutil.rmtree(folder / "out", ignore_errors=True)
        [outcome] = mastiseg.segment_all(path, folder / "out", options=mastiseg.Options(**options), segmenter=segmenter)
        assert outcome.status == "done", outcome

    return seconds(run, repeats=3)


def stages(path: Path, folder: Path, segmenter: mastiseg.Segmenter) -> list[float]:
    clock = [time.perf_counter()]

    def lap(value: object) -> object:
        clock.append(time.perf_counter())
        return value

    scan = lap(mastiseg.read_scan(path))
    crop = lap(crop_to_jaws(scan, segmenter.network))
    logits = lap(score(torch.from_numpy(crop.image_hu)[None, None], segmenter.network, segmenter.augment).cpu())
    outline = lap(draw(logits[0], crop.grid, scan.grid, segmenter.muscles))
    result = lap(conclude(scan, outline, segmenter.muscles, crop.jaws.to_head))
    lap(write_mask(folder / "mask.nii.gz", result.mask, scan))
    return [round(later - earlier, 2) for earlier, later in pairwise(clock)]


def label_requests(python: str, scans: dict[str, Path], folder: Path) -> dict[str, float]:
    """The time of a request for a scan in the store, from a real server in MONAI Label's environment."""
    studies = folder / "studies"
    shutil.rmtree(studies, ignore_errors=True)
    studies.mkdir()
    for path in scans.values():
        (studies / path.name).hardlink_to(path)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    line = [python, "-m", "mastiseg", "label", studies, "--app", folder / "app", "--port", str(port)]
    server = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def request(name: str) -> None:
        body = b'params={"result_extension":".nrrd"}'
        urllib.request.urlopen(f"http://127.0.0.1:{port}/infer/{BUNDLE_NAME}?image={name}", body).read()

    try:
        for _ in range(120):
            try:
                request(next(iter(scans)))
                break
            except urllib.error.URLError:
                time.sleep(0.5)
        return {name: seconds(lambda name=name: request(name), repeats=3) for name in scans}
    finally:
        server.kill()


if __name__ == "__main__":
    fire.Fire(main)
