"""Segmenting a cohort into an output folder."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from ...core import distributed
from ...core.errors import MastisegError, OutputError, SettingError, listing, naming
from ...core.options import DICOM_FORMATS, Options
from ...core.scan import Scan
from .case import Method, segment_case
from .case_folder import CaseFolder
from .inputs import Input, find_inputs
from .summary import CaseOutcome, write_summary

logger = logging.getLogger("mastiseg")


def segment_cohort(
    scans: Iterable[str | Path], output: str | Path, method: Method, options: Options | None = None
) -> list[CaseOutcome]:
    """Segment every scan that has no result in ``output`` yet. One that fails does not stop the others."""
    output, options = Path(output).expanduser(), options or Options()
    inputs = find_inputs(scans, output=output)
    if not inputs:
        raise SettingError("no scan was given")
    wanted = sorted(DICOM_FORMATS & set(options.formats))
    if wanted and (others := [str(each.path) for each in inputs if not each.is_dicom]):
        raise SettingError(f"{' and '.join(wanted)} can only be written for DICOM scans, not for {', '.join(others)}")
    output.mkdir(parents=True, exist_ok=True)

    outcomes: list[CaseOutcome] = []
    taken = {each.name for each in inputs}
    for source in tqdm(distributed.own_share(inputs), unit="scan", disable=True if len(inputs) == 1 else None):
        readers: dict[str, Callable[[], Scan]] = {}
        with _guarded(source.name, source, outcomes):
            readers = source.scans(options.series)
        for name, read in readers.items():
            with _guarded(name, source, outcomes):
                if name != source.name and name in taken:
                    raise OutputError(f"another input is named {name} too; rename one of them")
                outcomes.append(segment_case(CaseFolder(output, name), source.path, read, method, options))
                _say(logging.INFO if outcomes[-1].ok else logging.WARNING, f"{name}: {outcomes[-1].summary}")
    outcomes = distributed.gather(outcomes)
    if distributed.rank() == 0:
        write_summary(output, outcomes, measure=options.measure, report=options.report)
    return outcomes


def require_all_ok(outcomes: list[CaseOutcome]) -> None:
    """Raise one error that lists every case without a good result."""
    if failed := [f"{each.case}: " + each.cause.removeprefix(f"{each.case}: ") for each in outcomes if not each.ok]:
        raise MastisegError(listing(failed, len(outcomes), "have no good result"))


@contextmanager
def _guarded(name: str, source: Input, outcomes: list[CaseOutcome]) -> Iterator[None]:
    try:
        with naming(source.path):
            yield
    except Exception as error:
        cause = str(error) if isinstance(error, MastisegError) else f"{source.path}: {type(error).__name__}: {error}"
        logger.debug("Details:", exc_info=True)
        _say(logging.ERROR, f"{name}: no result")
        outcomes.append(CaseOutcome(name, "refused", cause))


def _say(level: int, message: str) -> None:
    with tqdm.external_write_mode():
        logger.log(level, "%s", message)
