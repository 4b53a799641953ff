"""Fit the weights of step3_check/certainty.py on heads that a model was not trained on, with and without alterations.

python benchmarks/certainty.py DATASET --cases a,b --weights RUN [--repeats 2] [--rows FILE.csv]

An existing FILE.csv is added to, so that several folds make one fit.
"""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import fire
import numpy as np
import torch
from scipy.optimize import least_squares
from scipy.stats import mannwhitneyu, spearmanr

import mastiseg
from alterations import ALTERATIONS, altered
from mastiseg.io.read.datasets import find_cases, name_of
from mastiseg.io.read.labelled_case import read_labelled_case
from mastiseg.io.write.to_text import write_csv
from mastiseg.pipeline.step1_locate.crop import crop_to_jaws
from mastiseg.pipeline.step2_outline.draw import draw
from mastiseg.pipeline.step2_outline.predict import predict
from mastiseg.pipeline.step3_check.certainty import Signs
from mastiseg.pipeline.step3_check.findings import MIN_CERTAINTY, Inspection
from timing import table

NAMES = [each.name for each in fields(Signs)]
POOR_DICE = 0.8


def observe(segmenter: mastiseg.Segmenter, record: dict[str, Any], repeats: int) -> Iterator[dict[str, Any]]:
    case, model, muscles = read_labelled_case(record), segmenter.model, segmenter.muscles
    for number, alteration in enumerate([ALTERATIONS[0], *ALTERATIONS[1:] * repeats]):
        scan, labels, _ = altered(case.scan, case.labels, alteration, sum(name_of(record).encode()) * 1000 + number)
        with suppress(mastiseg.InputError):
            crop = crop_to_jaws(scan, model)
            image = model.about.outliner.window(torch.from_numpy(crop.image_hu).to(model.device))[None, None]
            logits = predict(image, model.outliner, muscles, segmenter.augment)[0]
            outline = draw(logits, crop.grid, scan.grid, muscles, muscles)
            seen = Inspection(scan, outline.labels, crop.jaws.to_head, outline.at_box_edge, outline.expected_dice)
            for muscle, signs in seen.signs.items():
                ours, theirs = (each.values == muscle.value for each in (outline.labels, labels))
                facts = {"case": name_of(record), "alteration": alteration.__name__, "muscle": muscle.name}
                dice = 2 * float((ours & theirs).sum() / (ours.sum() + theirs.sum()))
                facts |= {"volume_ml": outline.labels.volumes_ml[muscle], "dice": dice, "cut": int(muscle in seen.cuts)}
                yield facts | vars(signs)


def fit(signs: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """No sign may count in an outline's favour."""
    lowest = [-np.inf, *[0] * (len(NAMES) - 1)]
    errors = np.log(1 - dice)
    return least_squares(lambda weights: signs @ weights - errors, np.ones(len(NAMES)), bounds=(lowest, np.inf)).x


def report(rows: list[dict[str, Any]]) -> None:
    """Each head is judged by a fit to the others. Slivers under 2 ml, which are never judged, are left out."""
    rows = [row for row in rows if float(row["volume_ml"]) >= 2 or not float(row["cut"])]
    signs, dice = np.array([[row[n] for n in NAMES] for row in rows], float), np.array([r["dice"] for r in rows], float)
    cases, fitted, poor = np.array([row["case"] for row in rows]), np.empty(len(rows)), dice < POOR_DICE
    for case in set(cases):
        fitted[cases == case] = signs[cases == case] @ fit(signs[cases != case], dice[cases != case])
    print(f"{len(rows)} muscles, {poor.sum()} with Dice under {POOR_DICE}")
    line = table(
        "Certainty", "Mean error in Dice", "Spearman", "Area under the ROC curve", "Poor ones doubted", "Others"
    )
    for name, log_error in (("The network's own", signs[:, 1]), ("Fitted", fitted)):
        guess = (1 - np.exp(log_error)).clip(0)
        area = mannwhitneyu(guess[~poor], guess[poor]).statistic / poor.sum() / (~poor).sum()
        flagged = [(guess[which] < MIN_CERTAINTY).mean() for which in (poor, ~poor)]
        line(name, np.abs(guess - dice).mean(), spearmanr(guess, dice).statistic, area, *flagged)
    print(f"\nWEIGHTS = {Signs(*fit(signs, dice).round(2).tolist())}")


def main(dataset: str, cases: Any = (), weights: str | None = None, repeats: int = 2, rows: str = "signs.csv") -> None:
    seen = list(csv.DictReader(Path(rows).read_text().splitlines())) if Path(rows).exists() else []
    wanted = {*([cases] if isinstance(cases, str) else cases)} - {row["case"] for row in seen}
    for record in (each for each in find_cases(dataset) if name_of(each) in wanted):
        seen += observe(mastiseg.Segmenter(weights=weights), record, repeats)
        write_csv(Path(rows), seen)
    report(seen)


if __name__ == "__main__":
    fire.Fire(main)
