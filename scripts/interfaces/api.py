"""The Python API."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from ..analyses.evaluate.compare import compare_folders
from ..core.levels import parse_levels
from ..core.options import Options
from ..core.scan import Scan
from ..core.segmentation import FailedChecksError, Segmentation
from ..io.read.labels import read_labels
from ..io.read.scans import read_scan
from ..pipeline.cohort.run import CaseOutcome, segment_cohort
from ..pipeline.segmenter import Segmenter
from ..pipeline.step4_measure.measurements import Measurement, measure_muscles
from ..pipeline.step4_measure.measures import Measures, measure_case
from ..pipeline.step4_measure.shape import shapes_of
from ..pipeline.store.cases import Store

__all__ = [
    "FailedChecksError",
    "Scan",
    "Segmentation",
    "Segmenter",
    "compare_folders",
    "load",
    "measurements",
    "measures",
    "read_labels",
    "read_scan",
    "segment",
    "segment_all",
]


@lru_cache(maxsize=2)
def _shipped(muscles: str | None) -> Segmenter:
    return Segmenter(muscles=muscles)


def segment(scan: str | Path | Scan, *, muscles: str | None = None) -> Segmentation:
    """Segment one scan with the shipped model, which is loaded once. Nothing is written.

    Raises InputError if the scan is refused, and FailedChecksError if all that was outlined is doubtful.
    """
    return _shipped(muscles)(scan)


def segment_all(
    scans: str | Path | Iterable[str | Path],
    output: str | Path,
    *,
    options: Options | None = None,
    segmenter: Segmenter | None = None,
) -> list[CaseOutcome]:
    """Do what ``mastiseg segment`` does, and return each case's outcome."""
    scans = [scans] if isinstance(scans, str | Path) else scans
    return segment_cohort(scans, output, segmenter or _shipped(None), options)


def load(folder: str | Path, scan: str | Path | None = None) -> Segmentation:
    """The stored result in a case's folder. No network runs. Give its ``scan`` if that has moved."""
    folder = Path(folder).expanduser().resolve()
    store, name = Store(folder.parent), folder.name
    record = store.record(name)
    return store.load(name, record, store.read_scan(name, record, Path(scan).expanduser() if scan else None))


def measures(result: Segmentation, levels: str | list[str] | None = None) -> Measures:
    """A result's rows of measurements.csv and levels.csv, and its areas by height."""
    return measure_case(result, shapes_of(result.labels), parse_levels(levels))


def measurements(result: Segmentation) -> list[Measurement]:
    """A result's rows of measurements.csv."""
    return measure_muscles(result, shapes_of(result.labels))
