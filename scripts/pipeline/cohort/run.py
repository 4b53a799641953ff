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


class CohortRun:
    """Segments every scan that has no result in ``output`` yet. One that fails does not stop the others.

    Args:
        shared: whether the processes that torchrun started all make this same run, and so divide its scans.
    """

    def __init__(
        self, scans: Iterable[str | Path], output: str | Path, method: Method, options: Options, *, shared: bool
    ) -> None:
        self.output, self.method, self.options, self.shared = Path(output).expanduser(), method, options, shared
        inputs = find_inputs(scans, output=self.output)
        if not inputs:
            raise SettingError("no scan was given")
        wanted = " and ".join(sorted(DICOM_FORMATS & set(options.formats)))
        if wanted and (others := [str(each.path) for each in inputs if not each.is_dicom]):
            raise SettingError(f"{wanted} can only be written for DICOM scans, not for {', '.join(others)}")
        self.output.mkdir(parents=True, exist_ok=True)
        self.inputs = distributed.own_share(inputs) if shared else inputs
        self._names = {each.name for each in inputs}
        self._outcomes: list[CaseOutcome] = []

    def segment(self, source: Input) -> None:
        readers: dict[str, Callable[[], Scan]] = {}
        with _guarded(source.name, source, self._outcomes):
            readers = source.scans(self.options.series)
        for name, read in readers.items():
            with _guarded(name, source, self._outcomes):
                if name != source.name and name in self._names:
                    raise OutputError(f"another input is named {name} too; rename one of them")
                outcome = segment_case(CaseFolder(self.output, name), source.path, read, self.method, self.options)
                self._outcomes.append(outcome)
                _say(logging.INFO if outcome.ok else logging.WARNING, f"{name}: {outcome.summary}")

    def finish(self) -> list[CaseOutcome]:
        """Write the folder's tables and index, and return every case's outcome."""
        outcomes = distributed.gather(self._outcomes) if self.shared else self._outcomes
        if not self.shared or distributed.rank() == 0:
            write_summary(self.output, outcomes, measure=self.options.measure, report=self.options.report)
        return outcomes


def segment_cohort(
    scans: Iterable[str | Path],
    output: str | Path,
    method: Method,
    options: Options | None = None,
    *,
    shared: bool = False,
) -> list[CaseOutcome]:
    """A CohortRun from start to end."""
    run = CohortRun(scans, output, method, options or Options(), shared=shared)
    for source in tqdm(run.inputs, unit="scan", disable=True if len(run.inputs) == 1 else None):
        run.segment(source)
    return run.finish()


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
