"""metrics.csv and summary.csv, as both ``mastiseg compare`` and the evaluate config write them."""

import logging
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from ...core.structures import MUSCLES
from ...io.write.to_text import renew_csv, write_csv
from ...pipeline.store.output_folder import OutputFolder
from .metrics import Metrics

logger = logging.getLogger("mastiseg")

HEADLINE_MEASURES = ("dice", "hd95_mm", "average_surface_distance_mm")


def metric_rows(metrics: dict[str, list[Metrics]]) -> list[dict[str, Any]]:
    """A row for each case and muscle. A muscle that no reference outlines at all is not part of the task."""
    outlined = {each.muscle for case in metrics.values() for each in case if each.status != "extra"}
    return [
        {"case": case, **asdict(each)} for case in sorted(metrics) for each in metrics[case] if each.muscle in outlined
    ]


def summary_rows(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The means for each muscle and for ``all``. Misses are in them."""
    groups = {muscle.name: [row for row in rows if row["muscle"] == muscle.name] for muscle in MUSCLES} | {"all": rows}
    return [
        {
            "muscle": name,
            "count": len(group),
            "misses": sum(row["status"] != "found" for row in group),
            **{measure: float(np.mean([row[measure] for row in group])) for measure in HEADLINE_MEASURES},
        }
        for name, group in groups.items()
        if group
    ]


def write_metrics(output: Path, rows: list[dict[str, Any]], **further: list[dict[str, Any]]) -> None:
    """``further`` are other tables by name, which are written if they have rows."""
    summary = summary_rows(rows)
    with OutputFolder(output).writing("metrics", inherited=True) as staging:
        write_csv(staging / "metrics.csv", rows, ["case", *(field.name for field in fields(Metrics))])
        for name, table in {"summary": summary, **further}.items():
            renew_csv(staging / f"{name}.csv", table)
    for row in summary:
        logger.info(
            "%(muscle)-24s Dice %(dice).3f   HD95 %(hd95_mm).2f mm   surface distance "
            "%(average_surface_distance_mm).2f mm   misses %(misses)d of %(count)d",
            row,
        )
