"""Bringing one case up to date: find it, plan, and store what the plan gives."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from time import perf_counter

from ...core.options import Options
from ...core.scan import Scan
from ...io.read.scans import FoundScan
from ..store.cases import ConflictError, Store
from ..store.derived import require_formats_possible
from ..store.draft import Draft
from ..store.identity import scan_fingerprint, stamp_of
from ..store.record import Record, ScanFacts, Wanted
from .drafting import Method, first_draft, scan_facts, with_corrections
from .placement import Arrival, Place, Placer
from .planning import Plan, Request, plan_case
from .source import Input

_ATTEMPTS = 5


@dataclass(frozen=True)
class Update:
    name: str
    record: Record
    changed: bool
    copy: bool = False


@dataclass(frozen=True)
class Updater:
    """
    Args:
        method: what outlines a scan that has no mask. Without one, only given and stored masks are used.
        any_method: whether a stored result of another method will do.
        insist: whether a given mask is taken even if it has been taken before.
    """

    options: Options
    method: Method | None = None
    any_method: bool = False
    insist: bool = False
    accept_doubtful: bool = False

    def stored(self, store: Store, given: Input) -> Update:
        """A case that was given by its name."""

        def attempt() -> Update:
            record = store.record(given.name)
            read = cache(partial(store.read_scan, given.name, record))
            return self._update(store, Place(given.name, record), given, read, lambda: record.scan)

        return _retried(attempt)

    def arrived(self, store: Store, placer: Placer, arrival: Arrival, found: FoundScan, *, final: bool) -> Update:
        """The case of a scan, which is read only if its files have changed or there is work to do."""
        given, read = arrival.given, cache(found.as_stored)
        fingerprint = cache(lambda: scan_fingerprint(read()))

        def locate() -> Place:
            with store.lock:
                place = placer.unread(arrival)
            if place is None:
                fingerprint()
                with store.lock:
                    place = placer.place(arrival, fingerprint(), final=final)
            return place

        def attempt() -> Update:
            place = locate()
            known = place.record.scan if place.record and not place.displaces else None
            axes = given.axes or self.options.axes or (known.axes if known and not self._starts_anew else None)

            def scan() -> Scan:
                return read().with_axes(axes)

            def facts() -> ScanFacts:
                if known and (place.copy or known.source == arrival.source) and known.axes == axes:
                    return known
                new = scan_facts(scan(), fingerprint(), given.path.name, given.series or self.options.series)
                return replace(new, source=arrival.source, conventional_ct=bool(known and known.conventional_ct))

            if place.copy and place.record and (place.name in placer.used or placer.is_input(place.record)):
                return Update(place.name, place.record, changed=False, copy=True)
            update = self._update(store, place, given, scan, facts, still_due=lambda: locate() == place)
            placer.used |= set() if place.copy else {place.name}
            placer.made |= set() if known else {place.name}
            return update

        return _retried(attempt)

    @property
    def _starts_anew(self) -> bool:
        return self.options.overwrite and self.method is not None

    def _update(
        self,
        store: Store,
        place: Place,
        given: Input,
        read: Callable[[], Scan],
        facts: Callable[[], ScanFacts],
        still_due: Callable[[], bool] = lambda: True,
    ) -> Update:
        name, old, folder = place.name, place.record, (store.path / place.name).resolve()
        known = None if place.displaces else old
        plan = plan_case(folder, known, known.ledger.states(folder) if known else {}, self._request(given))

        def described(record: Record) -> Record:
            columns = {**(known.columns if known else {}), **given.columns}
            if given.named and given.line and given.name != name:
                columns["manifest_case"] = given.name
            order = given.line or (known.order if known else 0)
            return replace(record, scan=facts(), wanted=plan.wanted, columns=columns, order=order)

        if known and plan.idle:
            if (record := described(known)) != known:
                with store.staging() as staging:
                    record = store.commit(name, staging, known, record, keep=known.ledger.files.keys())
            return Update(name, record, changed=False, copy=place.copy)
        draft = self._draft(store, name, known, plan, read, facts)
        draft = with_corrections(replace(draft, record=described(draft.record)), plan, name)
        revised = known is None or draft.record.revision != known.revision
        taken = [path.name for path in (*plan.masks, plan.landmarks) if path and path.parent == folder]
        record = draft.save(store, name, old, None if revised else plan.parts, adopt=taken, still_due=still_due)
        return Update(name, record, changed=revised or bool(plan.parts), copy=place.copy)

    def _draft(
        self,
        store: Store,
        name: str,
        known: Record | None,
        plan: Plan,
        read: Callable[[], Scan],
        facts: Callable[[], ScanFacts],
    ) -> Draft:
        started = perf_counter()
        scan = read().marked_conventional(plan.wanted.conventional_ct)
        require_formats_possible(scan, plan.wanted.formats)
        if known and not plan.anew:
            return Draft.of(store, name, known, scan)
        draft = first_draft(scan, facts(), plan, self.method, perf_counter() - started)
        return replace(draft, record=replace(draft.record, revision=known.revision + 1)) if known else draft

    def _request(self, given: Input) -> Request:
        options = self.options
        add_to = (given.structures or options.add_to) if "rtstruct" in options.formats else None
        named = {"mask": given.mask, "landmarks": given.landmarks, "add_to": add_to, "names": options.names}
        paths = {kind: Path(path).resolve() for kind, path in named.items() if path}
        wanted = Wanted(
            formats=list(options.formats),
            measure=options.measure,
            report=options.report,
            conventional_ct=options.conventional_ct,
            levels=list(options.levels),
            add_to=str(paths["add_to"]) if add_to else None,
            names=str(paths["names"]) if options.names else None,
            stamps={kind: stamp_of(path) for kind, path in paths.items()},
        )
        return Request(
            wanted=wanted,
            method=self.method.settings if self.method else None,
            any_method=self.any_method,
            overwrite=options.overwrite,
            axes=given.axes or options.axes,
            given=paths,
            insist=self.insist,
            accept_doubtful=self.accept_doubtful,
        )


def _retried(attempt: Callable[[], Update]) -> Update:
    """If another run got there first, plan again from what it left."""
    for _ in range(_ATTEMPTS - 1):
        with suppress(ConflictError):
            return attempt()
    return attempt()
