"""Time every other feature. Run it on an idle machine.

python benchmarks/features.py [--work DIR] [--only formats,measures,registration,training,memory]
"""

import shutil
import time
from pathlib import Path

import fire
import numpy as np
import torch
from ignite.engine import Events
from monai import metrics

import mastiseg
from inputs import scan_file
from mastiseg.bundle.workflow import parse_config
from mastiseg.cohort.outputs import write_parts
from mastiseg.evaluate.measures import score_masks
from mastiseg.geometry import Grid, grow
from mastiseg.options import FORMATS
from mastiseg.read.label_files import on_grid
from mastiseg.read.labels import LabelMap
from mastiseg.simulate.copies import deformed_head
from mastiseg.write.nifti import write_mask, write_scan
from timing import command, seconds, table


def formats(folder: Path) -> None:
    row = table("Added to a scan, s", *FORMATS, "measurements and report")
    for name in ("ct", "cbct"):
        result = mastiseg.segment(scan_file(folder, name, "dicom"))

        def write(part: str, result: mastiseg.Segmentation = result) -> None:
            shutil.rmtree(folder / "parts", ignore_errors=True)
            (folder / "parts").mkdir()
            options = mastiseg.Options(measure=part == "report")
            write_parts(folder / "parts", "case", result, [part], options, shipped_model=True)

        row(name, *(seconds(lambda part=part: write(part), repeats=3) for part in (*FORMATS, "report")))


def measures(folder: Path) -> None:
    ours = mastiseg.segment(scan_file(folder, "cbct")).labels
    theirs = on_grid(deformed_head(seed=7)[1], ours.grid)
    elapsed = seconds(lambda: score_masks(*(LabelMap(each.values, each.grid) for each in (ours, theirs))), repeats=3)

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


def registration(folder: Path) -> None:
    ct, cbct, out = scan_file(folder, "ct"), scan_file(folder, "cbct"), folder / "registration"
    shutil.rmtree(out, ignore_errors=True)
    result = mastiseg.segment(ct)
    write_mask(out / "mask.nii.gz", result.mask, result.scan)
    grid = Grid.around(result.scan.grid.corners_mm(), np.diag([3.0, 3, 3, 1]))
    write_scan(out / "dose.nii", mastiseg.Scan(np.full(grid.shape, 50, np.float32), grid))
    row = table("Whole command", "s", "Peak, GB")
    row("pair", *command("mastiseg", "pair", ct, cbct, out / "mask.nii.gz", "--output", out / "pair"))
    row("change", *command("mastiseg", "change", ct, cbct, "--output", out))
    row("dose", *command("mastiseg", "dose", out / "mask.nii.gz", out / "dose.nii", "--output", out))
    row("measure", *command("mastiseg", "measure", ct, out / "mask.nii.gz", "--output", out))
    row("atlas, with the average head", *command("mastiseg", "atlas", ct, "--output", out / "atlas"))


def training(folder: Path) -> None:
    shutil.rmtree(folder / "run", ignore_errors=True)
    parser = parse_config(["train.json"], {"output_dir": str(folder / "run"), "epoch_length": 110})
    trainer, marks = parser.get_parsed_content("train#trainer"), []
    for event in (Events.GET_BATCH_STARTED, Events.GET_BATCH_COMPLETED):
        trainer.add_event_handler(event, lambda: marks.append(time.perf_counter()))
    trainer.run()
    starts, loaded = np.reshape(marks[20:220], (-1, 2)).T
    step, loading = np.diff(starts).mean(), (loaded - starts).mean()
    image = trainer.state.batch["image"]

    def bare() -> None:
        trainer.network.zero_grad()
        outputs = trainer.inferer(image, trainer.network)
        torch.autograd.backward(outputs, [output.detach() for output in outputs])

    network = seconds(bare, repeats=30)
    table("Training step, s", "Share loading and augmenting", "Bare forward and backward, s", "Ratio")(
        step, loading / step, network, step / network
    )


def memory(folder: Path) -> None:
    row = table("Scans in one command", "s", "Peak, GB")
    for count in (10, 100):
        cohort = folder / "cohort"
        shutil.rmtree(cohort, ignore_errors=True)
        cohort.mkdir()
        for number in range(count):
            (cohort / f"{number}.nii").hardlink_to(scan_file(folder, "small_ct"))
        row(count, *command("mastiseg", "segment", cohort, "--output", cohort / "out"))


PARTS = {part.__name__: part for part in (formats, measures, registration, training, memory)}


def main(work: str = "output/benchmarks", only: tuple = tuple(PARTS)) -> None:
    for name in only.split(",") if isinstance(only, str) else only:
        PARTS[name](Path(work).resolve())


if __name__ == "__main__":
    fire.Fire(main)
