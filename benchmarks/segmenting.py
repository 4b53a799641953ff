"""Timing the segmenting of one scan."""

import subprocess
from itertools import pairwise

import numpy as np
import torch

import mastiseg
from baseline import baseline_seconds, tile_seconds
from inputs import FORMS, Bench
from interfaces import by_bundle, by_command, in_python, label_server
from mastiseg.io.write.to_nifti import write_mask
from mastiseg.pipeline.step1_locate.crop import crop_to_jaws
from mastiseg.pipeline.step2_outline.draw import draw
from mastiseg.pipeline.step2_outline.predict import predict
from mastiseg.pipeline.step3_check.conclusion import conclude
from timing import ROOT, command, now, table

_OLD_CPU = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}

_SWITCHED = "import mastiseg, torch; torch.backends.mkldnn.enabled = {}; import mastiseg.__main__"


def baselines(bench: Bench) -> None:
    print(f"One baseline tile takes {tile_seconds():.2f} s with {torch.get_num_threads()} threads.")
    print(f"Importing monai.bundle takes {min(command('-c', 'import monai.bundle') for _ in range(3)).seconds:.2f} s.")
    print(f"mastiseg --help takes {min(command('mastiseg', '--help') for _ in range(3)).seconds:.2f} s.", flush=True)
    if bench.nnunet_python:
        subprocess.run([bench.nnunet_python, ROOT / "benchmarks/nnunet_predictor.py"], check=True)


def targets(bench: Bench) -> None:
    row = table(
        "Scan", "Form", "Baseline, s", "File to mask", "With measurements and report", "Whole command", "Peak, GB"
    )
    segmenter = mastiseg.Segmenter()
    scans = {(name, form): bench.scan(name, form) for name in bench.names for form in bench.forms}
    for (name, form), path in (scans | {(path.name[:-7], ".nii.gz"): path for path in bench.real_scans}).items():
        baseline = baseline_seconds(segmenter(path))
        times = [in_python(bench, path, segmenter, measure=measure) for measure in (False, True)]
        whole, peak_gb = by_command(bench, "segment", path)
        row(name, form, baseline, *(f"{each:.2f}, {baseline / each:.0f}x" for each in (*times, whole)), peak_gb)


def stages(bench: Bench) -> None:
    segmenter = mastiseg.Segmenter()
    model = segmenter.model

    def laps(name: str, form: str) -> list[float]:
        path, clock = bench.scan(name, form), [now()]

        def lap(value: object) -> object:
            clock.append(now())
            return value

        scan = lap(mastiseg.read_scan(path))
        crop = lap(crop_to_jaws(scan, model))
        image = model.about.outliner.window(torch.from_numpy(crop.image_hu).to(model.device))[None, None]
        logits = lap(predict(image, model.outliner, segmenter.muscles, segmenter.augment))
        outline = lap(draw(logits[0], crop.grid, scan.grid, segmenter.muscles, segmenter.muscles))
        result = lap(conclude(scan, outline, segmenter.muscles, crop.jaws.to_head))
        lap(write_mask(bench.folder / "mask.nii.gz", result.mask, scan))
        return [later - earlier for earlier, later in pairwise(clock)]

    reads = (f"Read {form}" for form in FORMS)
    row = table("Scan, s", *reads, "Find and crop", "Network", "Draw", "Check", "Write", "Array to mask")
    for name in bench.names:
        times = np.median([[laps(name, form) for _ in range(3)] for form in FORMS], axis=1)
        row(name, *(f"{each:.2f}" for each in (*times[:, 0], *times[1, 1:], times[1, 1:-1].sum())))


def interfaces(bench: Bench) -> None:
    """The interfaces that ``targets`` does not time. MONAI Label's store holds no DICOM, so a zip is uploaded."""
    row = table("Scan", "Form", "Bundle run", "MONAI Label, stored", "MONAI Label, uploaded")
    segmenter = mastiseg.Segmenter()
    files = {name + form.replace(".", "_"): bench.scan(name, form) for name in bench.names for form in FORMS[:2]}
    with label_server(bench, files) as server:
        for name in bench.names:
            baseline = baseline_seconds(segmenter(bench.scan(name)))
            for form in bench.forms:
                costs = (
                    by_bundle(bench, "inference", bench.scan(name, form)),
                    server and form != "dicom" and server.stored(name + form.replace(".", "_")),
                    server and server.uploaded(bench.scan(name, ".zip" if form == "dicom" else form)),
                )
                cells = (
                    f"{c.seconds:.2f}, {baseline / c.seconds:.0f}x, {c.peak_gb:.1f} GB" if c else "" for c in costs
                )
                row(name, form, *cells)


def without_onednn(bench: Bench) -> None:
    """As on Apple's CPUs. Each timing is a process of its own, for its peak memory."""
    row = table("Whole command, s", "With oneDNN", "Without", "Ratio")
    for name in ("ct", "cbct"):
        costs = [
            command("-c", _SWITCHED.format(on), "segment", bench.scan(name), "--output", bench.empty("out"))
            for on in (True, False)
        ]
        row(name, *costs, costs[1].seconds / costs[0].seconds)


def options(bench: Bench) -> None:
    augments = ("none", "mirror", "full")
    row = table("Scan, s", *(f"--augment {each}" for each in augments), "Whole command", "The same with AVX2 only")
    for name in ("ct", "cbct"):
        path = bench.scan(name)
        times = [in_python(bench, path, mastiseg.Segmenter(augment=each), measure=False) for each in augments]
        row(name, *times, *(by_command(bench, "segment", path, **cpu) for cpu in ({}, _OLD_CPU)))
