"""Bringing the cases of a cohort up to date in an output folder."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from tqdm import tqdm

from ...core import distributed
from ...core.errors import InputError, MastisegError, SettingError, listing, naming
from ...core.files import writing
from ...core.options import DICOM_FORMATS, Options
from ...io.read.clinic_styles import read_styles
from ...io.read.scans import FoundScan, find_scans
from ..store.cases import Store
from ..store.identity import stamp_of
from ..store.omissions import Omission, renew_omissions
from ..store.record import Source
from ..store.tables import doubt_message, require_room_for_tables, write_tables
from .drafting import Method
from .inputs import Found, find_inputs
from .placement import Arrival, NameTakenError, Placer
from .source import Input
from .updater import Update, Updater

logger = logging.getLogger("mastiseg")


@dataclass(frozen=True)
class CaseOutcome:
    case: str
    status: Literal["done", "skipped", "doubtful", "refused"]
    """``skipped`` was done before; ``doubtful`` has a doubtful muscle; ``refused`` has no result of this run."""
    cause: str = ""
    given: Input | None = field(default=None, compare=False, repr=False)

    @property
    def ok(self) -> bool:
        return self.status in ("done", "skipped")


class CohortRun:
    """Does for each input what its case still needs. One that fails does not stop the others.

    Args:
        shared: whether the processes that torchrun started all make this same run, and so divide its scans.
    """

    def __init__(self, found: Found, store: Store, updater: Updater, *, shared: bool = False) -> None:
        self.found, self.store, self.updater, self.shared, options = found, store, updater, shared, updater.options
        if not found.inputs:
            raise SettingError("no scan was given")
        wanted = " and ".join(sorted(DICOM_FORMATS & set(options.formats)))
        others = [str(each.path) for each in found.inputs if not (each.is_dicom or each.line or each.named)]
        if wanted and others:
            raise SettingError(f"{wanted} can only be written for DICOM scans, not for {', '.join(others)}")
        if options.names:
            read_styles(Path(options.names))
        require_room_for_tables(store, measure=options.measure, report=options.report)
        with writing(store.path), store.lock:
            store.index.refresh()
        self.inputs = found.share(distributed.rank(), distributed.process_count()) if shared else found.inputs
        self._placer = Placer(store, found.inputs, may_displace=options.overwrite and updater.method is not None)
        self._omissions: list[Omission] = []
        self._outcomes: list[CaseOutcome] = []
        self._waiting: list[tuple[Arrival, FoundScan]] = []

    def segment(self, given: Input) -> None:
        with self._guarded(given.name, given):
            if given.fault:
                raise MastisegError(given.fault)
            if given.stored:
                self._placer.used.add(given.name)
                self._note(self.updater.stored(self.store, given), given)
                return
            stamp = stamp_of(given.path)
            contents = find_scans(given.path, series=given.series or self.updater.options.series)
            if given.mask and len(contents.scans) > 1:
                raise InputError(f"it holds {len(contents.scans)} scans; give the series that the mask is of")
            for cause in contents.passed_over:
                self._leave_out(given, cause)
            keys = frozenset(scan.key for scan in contents.scans)
            for name, scan in zip(given.case_names(contents.scans), contents.scans, strict=True):
                source = Source.at(given.path, self.store.path, stamp, scan.key)
                self._receive(Arrival(name, given, source, keys), scan, final=len(self.inputs) == 1)

    def finish(self) -> list[CaseOutcome]:
        """Write the folder's tables and index, and return every case's outcome."""
        outcomes, omissions = self.findings()
        if self.shared:
            outcomes, omissions = distributed.gather(outcomes), distributed.gather(omissions)
        if not self.shared or distributed.rank() == 0:
            self.sum_up(outcomes, omissions)
        return outcomes

    def findings(self) -> tuple[list[CaseOutcome], list[Omission]]:
        """The outcomes and the omissions of this process's inputs, once those that had to wait are done too."""
        while self._waiting:
            self._receive(*self._waiting.pop(0), final=True)
        return self._outcomes, self._omissions

    def sum_up(self, outcomes: list[CaseOutcome], omissions: list[Omission]) -> None:
        for each in self.found.left_out:
            logger.warning("%s is left out: %s", each.source, each.cause)
        omissions = [*self.found.left_out, *omissions]
        settled = {str(each.given.path.resolve()) for each in outcomes if each.given}
        settled |= {each.case for each in outcomes} | {each.source for each in omissions}
        renew_omissions(self.store, omissions, settled=settled, forget_gone=self.updater.method is not None)
        write_tables(self.store, report=self.updater.options.report)

    def run(self) -> list[CaseOutcome]:
        for given in tqdm(self.inputs, unit="scan", disable=True if len(self.inputs) == 1 else None):
            self.segment(given)
        return self.finish()

    def _receive(self, arrival: Arrival, scan: FoundScan, *, final: bool) -> None:
        with self._guarded(arrival.name, arrival.given):
            try:
                update = self.updater.arrived(self.store, self._placer, arrival, scan, final=final)
            except NameTakenError:
                if final:
                    raise
                self._waiting.append((arrival, scan))
                return
            if update.copy:
                self._leave_out(arrival.given, f"it is the same scan as the case {update.name}")
            elif update.name != arrival.name:
                _say(logging.WARNING, f"{arrival.given.path} is the case {update.name}")
            self._note(update, arrival.given)

    def _note(self, update: Update, given: Input) -> None:
        doubts, checks = update.record.open_doubts, update.record.checks
        outcome = partial(CaseOutcome, update.name, given=given)
        good = outcome("done" if update.changed else "skipped")
        self._outcomes.append(outcome("doubtful", doubt_message(doubts)) if doubts else good)
        news = [update.record.scan.series, "corrected" * update.record.corrected, f"checks {checks.outcome}"]
        summary = "; ".join(filter(None, [*news, *checks.failures, *checks.notes])) if update.changed else "done before"
        _say(logging.WARNING if doubts else logging.INFO, f"{update.name}: {summary}")

    def _leave_out(self, given: Input, cause: str) -> None:
        self._omissions.append(Omission(source=str(given.path.resolve()), cause=cause))
        _say(logging.INFO, f"{given.path}: left out: {cause}")

    @contextmanager
    def _guarded(self, name: str, given: Input) -> Iterator[None]:
        try:
            with naming(given.path):
                yield
        except Exception as error:
            cause = str(error) if isinstance(error, MastisegError) else f"{given.path}: {type(error).__name__}: {error}"
            logger.debug("Details:", exc_info=True)
            if not given.stored:
                name = self._placer.name_for_refusal(name, given.path, {each.case for each in self._outcomes})
            _say(logging.ERROR, f"{name}: no result")
            self._outcomes.append(CaseOutcome(name, "refused", cause, given))
            source = str(given.path.resolve())
            self._omissions.append(Omission(case=name, source=source, cause=cause, columns=given.columns))


def cohort_run(scans: Iterable[str | Path], output: str | Path, updater: Updater, *, shared: bool = False) -> CohortRun:
    """A run over scans, folders of them, manifests and results folders."""
    store = Store(output, overwrite=updater.options.overwrite)
    return CohortRun(find_inputs(scans, store.path), store, updater, shared=shared)


def segment_cohort(
    scans: Iterable[str | Path],
    output: str | Path,
    method: Method,
    options: Options | None = None,
    *,
    shared: bool = False,
) -> list[CaseOutcome]:
    return cohort_run(scans, output, Updater(options or Options(), method), shared=shared).run()


def require_all_ok(outcomes: list[CaseOutcome]) -> None:
    """Raise one error that lists every case without a good result."""
    if failed := [f"{each.case}: " + each.cause.removeprefix(f"{each.case}: ") for each in outcomes if not each.ok]:
        raise MastisegError(listing(failed, len(outcomes), "have no good result"))


def _say(level: int, message: str) -> None:
    with tqdm.external_write_mode():
        logger.log(level, "%s", message.encode(errors="replace").decode())
