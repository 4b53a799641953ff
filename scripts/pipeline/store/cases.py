"""The cases of an output folder."""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError, OutputError, naming
from ...core.label_map import LabelMap
from ...core.landmarks import Landmarks
from ...core.scan import Scan
from ...core.segmentation import Segmentation
from ...core.structures import MUSCLES
from ...io.read.names import visible_children
from ...io.read.scans import find_scans
from ...io.write.to_text import write_json
from .identity import same_scan, scan_fingerprint, stamp_of
from .index import Index
from .ledger import Ledger, move_in, require_replaceable, set_aside
from .output_folder import OutputFolder
from .record import Outlines, Record
from .record_file import RECORD_NAME, read_record, record_json
from .revisions import REVISIONS_NAME, stored_labels

logger = logging.getLogger("mastiseg")

_BUILT_ON = ("change", "dose")
"""The commands whose files rest on the cases' masks, and need inputs that the store does not have."""
PARTS_NAME = "parts"
"""The staging folder's subfolder for all that is derived from the mask."""


class ConflictError(OutputError):
    """A case was changed by someone else while new files were being made for it. Nothing was written."""


def is_results_folder(path: Path) -> bool:
    return path.is_dir() and any((child / RECORD_NAME).is_file() for child in path.iterdir())


class Store(OutputFolder):
    """Each case is a folder, whose record says what scan and mask its files come from."""

    def __init__(self, path: str | Path, *, overwrite: bool = False) -> None:
        super().__init__(path, overwrite=overwrite)
        self.index = Index(self.private / "index.sqlite", self.path)

    def names(self) -> list[str]:
        children = visible_children(self.path) if self.path.is_dir() else []
        return [child.name for child in children if (child / RECORD_NAME).is_file()]

    def record(self, name: str) -> Record:
        if name in ("", "..") or Path(name).name != name or not (record := read_record(self.path / name)):
            raise InputError(f"{self.path} has no case {name!r}")
        return record

    def load(self, name: str, record: Record | None = None, scan: Scan | None = None) -> Segmentation:
        """A case's stored result, with the verdicts after review. No network runs."""
        record = record or self.record(name)
        scan = scan or self.read_scan(name, record)
        result = result_of(scan, self.labels(name, record, record.outlines, scan), record.outlines)
        return replace(result, checks=record.checks)

    def labels(self, name: str, record: Record, outlines: Outlines, scan: Scan) -> LabelMap:
        if (labels := stored_labels(self.path / name, record, outlines, scan)) is None:
            raise OutputError(
                f"{self.path / name} no longer holds its mask; give that to mastiseg measure, "
                "or segment the scan again with --overwrite"
            )
        return labels

    def read_scan(self, name: str, record: Record, place: Path | None = None) -> Scan:
        """A case's scan, from where it was last seen or from another ``place``."""
        facts, source = record.scan, record.scan.source
        for each in [place] if place else source.places(self.path) if source else []:
            with suppress(InputError):
                untouched = source is not None and stamp_of(each) == source.stamp
                for found in find_scans(each, series=facts.series_number).scans:
                    if source is None or found.key == source.key:
                        scan = found.as_stored()
                        if untouched or same_scan(scan_fingerprint(scan), facts.fingerprint):
                            return scan.with_axes(facts.axes).marked_conventional(record.wanted.conventional_ct)
        advice = f"give the scan to mastiseg segment with --output {self.path}, which finds its case and keeps the mask"
        if place is None and source is None:
            raise InputError(f"{name} is from a release that did not record where its scan is; {advice}")
        with naming(place or (source and source.path)):
            raise InputError(
                f"it is not the scan of {name}" if place else f"the scan of {name} has moved or changed; {advice}"
            )

    def commit(
        self,
        name: str,
        staging: Path,
        old: Record | None,
        new: Record,
        *,
        keep: Collection[str],
        adopt: Collection[str] = (),
        still_due: Callable[[], bool] = lambda: True,
    ) -> Record:
        """Put staged files and a new record in place of ``old``. Our files of the parts in ``keep`` stay."""
        folder, parts, revisions = self.path / name, staging / PARTS_NAME, staging / REVISIONS_NAME
        parts.mkdir(exist_ok=True)

        def save(ledger: Ledger) -> None:
            for file in sorted(revisions.glob("*")):
                (folder / REVISIONS_NAME).mkdir(parents=True, exist_ok=True)
                file.replace(folder / REVISIONS_NAME / file.name)
            folder.mkdir(exist_ok=True)
            write_json(staging / RECORD_NAME, record_json(replace(new, ledger=ledger)))
            (staging / RECORD_NAME).replace(folder / RECORD_NAME)

        with self.lock:
            if read_record(folder) != old or not still_due():
                raise ConflictError(f"{name} was changed by another run in the meantime")
            if old is None:
                require_replaceable(folder, [RECORD_NAME], Ledger(), overwrite=False)
            elif not same_scan(new.scan.fingerprint, old.scan.fingerprint) and (folder / REVISIONS_NAME).exists():
                set_aside(folder / REVISIONS_NAME)
            self.index.announce(name, new)
            ledger = old.ledger if old else Ledger()
            move_in(parts, folder, ledger, save, keep=keep, adopt=adopt, overwrite=self.overwrite)
            if old and new.revision != old.revision and (stale := [part for part in _BUILT_ON if self.written(part)]):
                logger.warning(
                    "%s has changed; run mastiseg %s again to renew those results", name, " and ".join(stale)
                )
            return self.record(name)


def result_of(scan: Scan, labels: LabelMap, outlines: Outlines) -> Segmentation:
    """A mask with what its record knows and its file does not. The verdicts are those before any review."""
    return Segmentation(
        scan,
        labels,
        outlines.checks,
        None if outlines.to_head is None else np.array(outlines.to_head),
        {muscle: outlines.certainty[muscle.name] for muscle in MUSCLES if muscle.name in outlines.certainty},
        outlines.automatic,
        Landmarks.from_json(outlines.landmarks) if outlines.landmarks else None,
    )


def outlines_of(result: Segmentation) -> Outlines:
    return Outlines(
        checks=result.checks,
        certainty={muscle.name: round(value, 3) for muscle, value in result.certainty.items()},
        automatic=result.automatic,
        to_head=None if result.to_head is None else result.to_head.tolist(),
        landmarks=result.landmarks.as_json() if result.landmarks else None,
    )
