"""The shipped model beside both papers' methods, on a dataset's test cases. It trains the rivals first.

python benchmarks/rivals.py DATASET [--work DIR] [--notrain]

With --notrain it takes the runs that are in DIR/reference and DIR/unet_pair.
"""

import time
from pathlib import Path

import fire
import numpy as np

import mastiseg
from mastiseg.analyses.atlas.multi_atlas import Atlas
from mastiseg.analyses.evaluate.metrics import compare_masks
from mastiseg.io.read.datasets import find_cases
from timing import command, table


def main(dataset: str, work: str = "output/rivals", train: bool = True) -> None:
    data, folder = Path(dataset).resolve(), Path(work).resolve()
    # Each outlines what its paper does.
    for recipe, muscles in (("reference", "masseter"), ("unet_pair", "all")):
        if train:
            command("mastiseg", "train", data, "--recipe", recipe, "--muscles", muscles, "--output", folder / recipe)
    methods = {
        "Shipped model": (mastiseg.Segmenter, "the default recipe"),
        "Multi-atlas": (lambda: Atlas(data), "the training heads as atlases"),
        "Atlas, average head only": (Atlas, "none"),
        "U-Net pair": (
            lambda: mastiseg.Segmenter(weights=folder / "unet_pair", augment="full"),
            "its recipe",
        ),
        "Reference recipe": (
            lambda: mastiseg.Segmenter(weights=folder / "reference", augment="none"),
            "its recipe",
        ),
    }
    row = table("Method", "Mean Dice", "Masseter Dice", "HD95, mm", "Misses", "Time a scan, s", "Training")
    for name, (make, training) in methods.items():
        method, metrics, times = make(), [], []
        for case in find_cases(data, "test"):
            start = time.perf_counter()
            try:
                labels = method.outline(mastiseg.read_scan(case["image"])).labels
            except mastiseg.NoJawsError:
                labels = None
            times.append(time.perf_counter() - start)
            metrics += compare_masks(labels, mastiseg.read_labels(case["label"]))
        metrics = [each for each in metrics if each.muscle in {muscle.name for muscle in method.muscles}]
        dice = [float(np.mean([s.dice for s in metrics if s.muscle.startswith(kind)])) for kind in ("", "masseter")]
        misses = sum(each.status == "missed" for each in metrics)
        row(name, *dice, float(np.mean([each.hd95_mm for each in metrics])), misses, float(np.mean(times)), training)


if __name__ == "__main__":
    fire.Fire(main)
