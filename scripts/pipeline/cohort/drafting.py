"""Making a case's next state in memory, as its plan says."""

from pathlib import Path
from time import perf_counter
from typing import Protocol

import numpy as np

from ...core.errors import OutputError, naming
from ...core.label_map import LabelMap
from ...core.scan import Scan
from ...core.segmentation import Segmentation
from ...io.read.labels import on_grid, read_labels
from ...io.read.landmark_files import read_landmarks
from ...version import __version__
from ..store.cases import outlines_of
from ..store.corrections import checker, with_doubts_accepted, with_landmarks, with_mask, with_skull
from ..store.draft import Draft
from ..store.record import Record, ScanFacts
from .planning import Plan


class Method(Protocol):
    """A way to outline the muscles: a network, the atlas, or the steps of a bundle config."""

    @property
    def settings(self) -> dict[str, object]: ...

    def outline(self, scan: Scan) -> Segmentation: ...


def scan_facts(scan: Scan, fingerprint: str, file: str, series_number: int | None) -> ScanFacts:
    series = scan.series
    header = {name: getattr(series, name) for name in ("slice_thickness_mm", "kernel", "contrast")} if series else {}
    return ScanFacts(
        fingerprint=fingerprint,
        file=file,
        shape=list(scan.grid.shape),
        spacing_mm=scan.grid.spacing_mm.round(4).tolist(),
        series=series.description if series else None,
        series_number=series_number,
        axes=scan.axes,
        to_header=scan.to_header.tolist() if scan.axes else None,
        **header,
    )


def first_draft(scan: Scan, facts: ScanFacts, plan: Plan, method: Method | None, read_seconds: float) -> Draft:
    """A new case, from the user's mask or else the method's."""
    if plan.masks:
        with naming(plan.masks[0]):
            result = checker().check_given(scan, read_labels(plan.masks[0], scan=scan))
        return Draft(Record(version=__version__, scan=facts, outlines=outlines_of(result)), scan, result.labels, None)
    assert method is not None
    started = perf_counter()
    result = method.outline(scan)
    outlines, seconds = outlines_of(result), round(read_seconds + perf_counter() - started, 3)
    record = Record(
        version=__version__, scan=facts, outlines=outlines, model=outlines, method=method.settings, seconds=seconds
    )
    return Draft(record, scan, result.labels, result.labels)


def with_corrections(draft: Draft, plan: Plan, name: str) -> Draft:
    """Take in the user's files that a plan names."""
    if plan.masks and not plan.anew:
        with naming(plan.masks[0]):
            draft = with_mask(draft, _agreed_mask(plan.masks, draft.scan), complete="doubtful" in plan.masks[0].name)
    if plan.landmarks:
        with naming(plan.landmarks):
            draft = with_landmarks(draft, read_landmarks(plan.landmarks, scan=draft.scan, case=name))
    if not plan.anew and {"measures", "report"} & plan.parts:
        draft = with_skull(draft)
    return with_doubts_accepted(draft) if plan.accept_doubtful else draft


def _agreed_mask(paths: tuple[Path, ...], scan: Scan) -> LabelMap:
    first, *others = (read_labels(path, scan=scan) for path in paths)
    if any(not np.array_equal(on_grid(other, scan.grid).values, on_grid(first, scan.grid).values) for other in others):
        raise OutputError(
            f"{' and '.join(path.name for path in paths)} in {paths[0].parent} were edited in different ways; "
            "give the right one to mastiseg measure"
        )
    return first
