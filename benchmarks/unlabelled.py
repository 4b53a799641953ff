"""Whether unlabelled scans of a kind that a model has never seen help it on that kind.

python benchmarks/unlabelled.py DATASET [--work DIR] [--steps 250]

The first fold of cross_validation.py has seen no simulated CBCT. It is fine-tuned on its own heads, with and without
simulated CBCTs of half of its held-out heads, and scored on those of the other half.
"""

import json
from pathlib import Path

import fire
import numpy as np

import mastiseg
from cross_validation import held_out, trained
from mastiseg.analyses.evaluate.metrics import compare_masks
from mastiseg.interfaces.cli import main as command
from mastiseg.io.read.datasets import find_cases, name_of
from mastiseg.io.read.labelled_case import read_labelled_case
from mastiseg.io.write.to_nifti import write_scan
from mastiseg.training.simulate.cbct import simulate_cbct
from timing import table

_SEEDS, _FIELD_MM = (0, 1), (170, 135)


def main(dataset: str, work: str = "output/folds", steps: int = 250) -> None:
    folder, unseen = Path(work), held_out(dataset, 0)
    start, labelled, scored = trained(dataset, folder, 0, 5), folder / "labelled.json", []
    labelled.write_text(json.dumps([record for record in find_cases(dataset) if record not in unseen]))
    for number, record in enumerate(unseen):
        case = read_labelled_case(record)
        for seed in _SEEDS:
            cbct = simulate_cbct(case.scan, case.labels, seed=10 * number + seed, field_mm=_FIELD_MM)
            if number % 2:
                scored.append(cbct)
            else:
                write_scan(folder / f"cbcts/{name_of(record)}_{seed}.nii", cbct.scan)
    runs = {"As it was": start}
    for name, more in (("labelled", ()), ("unlabelled", ("--unlabelled", folder / "cbcts"))):
        runs[f"Fine-tuned, {name}"] = folder / name
        settings = ("--finetune", start, "--epochs", 1, "--epoch-length", steps, "--cache-dir", folder / "cache", *more)
        command([*map(str, ("train", labelled, "--output", folder / name, *settings))])
    row = table("Model", "Mean Dice", "Masseters", "Each scan")
    for name, run in runs.items():
        segmenter = mastiseg.Segmenter(weights=run)
        metrics = [compare_masks(segmenter.outline(cbct.scan).labels, cbct.labels) for cbct in scored]
        each = [np.mean([one.dice for one in scan]) for scan in metrics]
        masseters = np.mean([one.dice for scan in metrics for one in scan if one.muscle.startswith("masseter")])
        row(name, f"{np.mean(each):.3f}", f"{masseters:.3f}", ", ".join(f"{value:.3f}" for value in each))


if __name__ == "__main__":
    fire.Fire(main)
