"""Timing the formats, and the jobs other than segmenting and training."""

import json

import numpy as np
import torch
from monai import metrics

import mastiseg
from inputs import Bench
from interfaces import by_bundle, by_command, in_python
from mastiseg.analyses.evaluate.metrics import compare_masks
from mastiseg.core.geometry import Grid, grow
from mastiseg.core.label_map import LabelMap
from mastiseg.core.options import FORMATS
from mastiseg.io.read.labels import on_grid
from mastiseg.io.write.to_nifti import write_mask, write_scan
from mastiseg.pipeline.store.cases import Store
from mastiseg.pipeline.store.derived import write_parts
from mastiseg.training.simulate.copies import deformed_head
from timing import command, seconds, table


def formats(bench: Bench) -> None:
    row = table("From DICOM, s", *FORMATS, "Measurements and report", "All: Python", "All: command", "All: bundle run")
    segmenter, every = mastiseg.Segmenter(), ",".join(FORMATS)
    for name in bench.names:
        path = bench.scan(name, "dicom")
        store = Store(bench.empty("stored"))
        [outcome] = mastiseg.segment_all(path, store.path, segmenter=segmenter)
        case = (outcome.case, store.record(outcome.case), store.load(outcome.case))

        def write(part: str, case: tuple = case) -> None:
            write_parts(bench.empty("out"), *case, [part, *["measures"] * (part == "report")])

        row(
            name,
            *(f"{seconds(lambda part=part: write(part), repeats=3):.2f}" for part in (*FORMATS, "report")),
            in_python(bench, path, segmenter, formats=every),
            by_command(bench, "segment", path, "--formats", every, repeats=1),
            by_bundle(bench, "inference", path, "--formats", every),
        )


def jobs(bench: Bench) -> None:
    """Each job on a small CT and on a fine CBCT, with the model's own mask of it as its labels."""
    ct, cells = bench.scan("ct"), {}
    for name in ("small_ct", "cbct"):
        scan, folder = bench.scan(name), bench.empty("jobs")
        mask, ct_mask, dose = folder / "masks/case.nii.gz", folder / "ct.nii.gz", folder / "dose.nii"
        for source, path in ((scan, mask), (ct, ct_mask)):
            result = mastiseg.segment(source)
            write_mask(path, result.mask, result.scan)
        grid = Grid.around(result.scan.grid.corners_mm(), np.diag([3.0, 3, 3, 1]))
        write_scan(dose, mastiseg.Scan(np.full(grid.shape, 50, np.float32), grid))
        cases, study = folder / "cases.json", folder / "study.json"
        cases.write_text(json.dumps([{"image": str(scan), "label": str(mask)}]))
        study.write_text(json.dumps({"reference": "masks", "methods": {"a": "masks", "b": "masks"}}))
        commands = {
            "measure": (scan, mask),
            "dose": (mask, dose),
            "change": (ct, scan),
            "pair": (ct, scan, ct_mask),
            "compare": (ct_mask, mask),
            "evaluate": (cases,),
            "study": (study,),
            "atlas": (scan,),
            "simulate": (scan, mask, "--voxel-mm", 0.3 if name == "cbct" else 1),
        }
        costs = {job: by_command(bench, job, *words, repeats=1) for job, words in commands.items()}
        costs["evaluate, bundle run"] = by_bundle(bench, "evaluate", cases)
        costs["compare, Python"] = seconds(
            lambda pair=(ct_mask, mask): mastiseg.compare_folders(*pair, bench.empty("out")), repeats=3
        )
        cells[name] = costs
    row = table("Job, s", *cells)
    for job in cells["cbct"]:
        row(job, *(costs[job] for costs in cells.values()))
    for suffix in (".ts", ".onnx"):
        row(f"export, {suffix}", command("mastiseg", "export", bench.empty("out") / f"model{suffix}"), "")


def measures(bench: Bench) -> None:
    ours = mastiseg.segment(bench.scan("cbct")).labels
    theirs = on_grid(deformed_head(seed=7)[1], ours.grid)
    elapsed = seconds(lambda: compare_masks(*(LabelMap(each.values, each.grid) for each in (ours, theirs))), repeats=3)

    def with_monai() -> None:
        # One-hot masks of the whole scan would not fit in memory, so MONAI gets each muscle's own box.
        for muscle, box in theirs.boxes.items():
            box = grow(box, 30, ours.grid.shape)
            pair = [
                torch.from_numpy(np.ascontiguousarray(e.values[box] == muscle.value))[None, None]
                for e in (ours, theirs)
            ]
            metrics.DiceMetric()(*pair)
            metrics.HausdorffDistanceMetric(include_background=True, percentile=95)(*pair, spacing=0.3)
            metrics.SurfaceDistanceMetric(include_background=True, symmetric=True)(*pair, spacing=0.3)

    monai = seconds(with_monai, repeats=1, warm_up=False)
    table("Eight muscles at 0.3 mm", "All our measures, s", "MONAI's Dice, HD95 and surface distance, s", "Ratio")(
        "cbct", elapsed, monai, monai / elapsed
    )


def cohorts(bench: Bench) -> None:
    row = table("Small CTs from a manifest, s", "Segmenting", "Again, with nothing to do")
    for count in (5, 20):
        manifest = bench.empty("cohort") / "cohort.csv"
        rows = (f"P{number},{bench.scan('small_ct')}" for number in range(count))
        manifest.write_text("\n".join(["case,scan", *rows]))
        first = by_command(bench, "segment", manifest, repeats=1)
        row(count, first, command("mastiseg", "segment", manifest, "--output", bench.folder / "out"))
