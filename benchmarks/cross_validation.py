"""Three-fold cross-validation of the default recipe, from scratch. Run it again to resume.

python benchmarks/cross_validation.py DATASET [--work DIR] [--epochs 5]
"""

from pathlib import Path

import fire
import numpy as np

import mastiseg
from mastiseg.analyses.evaluate.metrics import compare_masks
from mastiseg.core.structures import KINDS
from mastiseg.interfaces.cli import main as command
from mastiseg.io.read.datasets import Record, find_cases, name_of
from mastiseg.io.read.labelled_case import read_labelled_case
from timing import table

FOLDS = 3


def held_out(dataset: str, fold: int) -> list[Record]:
    return sorted(find_cases(dataset), key=name_of)[fold::FOLDS]


def trained(dataset: str, work: Path, fold: int, epochs: int) -> Path:
    run, names = work / f"fold{fold}", ",".join(map(name_of, held_out(dataset, fold)))
    if not (run / "train.log").exists() or f"Epoch {epochs} of" not in (run / "train.log").read_text():
        settings = ("--hold-out", names, "--epochs", epochs, "--val-interval", 99, "--cache-dir", work / "cache")
        command([*map(str, ("train", dataset, "--output", run, *settings))])
    return run


def main(dataset: str, work: str = "output/folds", epochs: int = 5) -> None:
    scores = []
    for fold in range(FOLDS):
        segmenter = mastiseg.Segmenter(weights=trained(dataset, Path(work), fold, epochs))
        for record in held_out(dataset, fold):
            case = read_labelled_case(record)
            metrics = compare_masks(segmenter.outline(case.scan).labels, case.labels)
            scores += [(each.dice, each.muscle, name_of(record)) for each in metrics if each.status != "extra"]
    row = table("Muscle", "Outlines", "Mean Dice", "Median", "Worst", "Its case")
    for kind in (*KINDS, ""):
        own = sorted(each for each in scores if each[1].startswith(kind))
        dice = [each[0] for each in own]
        row(
            kind or "all", len(own), *(f"{value:.3f}" for value in (np.mean(dice), np.median(dice), dice[0])), own[0][2]
        )


if __name__ == "__main__":
    fire.Fire(main)
