"""The shipped model beside both papers' methods, on a dataset's test cases. It trains the rivals first.

python benchmarks/rivals.py DATASET [--work DIR] [--reference-epochs 6] [--pair-epochs 3]

The papers' networks get a shortened training; 80 epochs are the reference recipe's full 20,000 iterations.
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


def main(dataset: str, work: str = "output/rivals", reference_epochs: int = 6, pair_epochs: int = 3) -> None:
    data, folder = Path(dataset).resolve(), Path(work).resolve()
    # Each outlines what its paper does.
    for recipe, epochs, muscles in (("reference", reference_epochs, "masseter"), ("unet_pair", pair_epochs, "all")):
        settings = ("--recipe", recipe, "--epochs", epochs, "--muscles", muscles)
        command("mastiseg", "train", data, *settings, "--output", folder / recipe)
    methods = {
        "Shipped model": (mastiseg.Segmenter, "the default recipe"),
        "Multi-atlas": (lambda: Atlas(data), "the training heads as atlases"),
        "Atlas, average head only": (Atlas, "none"),
        "U-Net pair": (
            lambda: mastiseg.Segmenter(weights=folder / "unet_pair", augment="full"),
            f"{pair_epochs * 250:,} steps",
        ),
        "Reference recipe": (
            lambda: mastiseg.Segmenter(weights=folder / "reference", augment="none"),
            f"{reference_epochs * 250:,} steps",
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
