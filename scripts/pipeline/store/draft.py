"""A case in memory, on its way back into the store."""

import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.label_map import LabelMap
from ...core.scan import Scan
from ...core.segmentation import Segmentation
from .cases import PARTS_NAME, Store, result_of
from .derived import write_parts
from .record import Record
from .revisions import stored_labels, write_revision


@dataclass(frozen=True, eq=False)
class Draft:
    record: Record
    scan: Scan
    labels: LabelMap | None
    """None if the files no longer hold it, so that only a new mask can follow."""
    model_labels: LabelMap | None

    @classmethod
    def of(cls, store: Store, name: str, record: Record, scan: Scan, labels: LabelMap | None = None) -> "Draft":
        """A stored case. Pass its ``labels`` if they have been loaded."""
        folder, model = store.path / name, record.model
        labels = labels or stored_labels(folder, record, record.outlines, scan)
        own = labels if not record.corrected else model and stored_labels(folder, record, model, scan)
        return cls(record if own else replace(record, model=None), scan, labels, own or None)

    @property
    def result(self) -> Segmentation:
        """With the verdicts after review."""
        assert self.labels is not None
        return replace(result_of(self.scan, self.labels, self.record.outlines), checks=self.record.checks)

    def save(
        self,
        store: Store,
        name: str,
        old: Record | None,
        parts: Collection[str] | None = None,
        *,
        adopt: Collection[str] = (),
        dose: dict[str, Any] | None = None,
        still_due: Callable[[], bool] = lambda: True,
    ) -> Record:
        """Store it in place of ``old``. This is the only way in which a case's files are written.

        Args:
            parts: those to write; by default all. A report always comes with the measures that it shows.
            adopt: the user's files in the case's folder that hold this very revision, and stay as they are.
            dose: a section for the report.
        """
        if self.labels is None:
            store.labels(name, self.record, self.record.outlines, self.scan)
        due = self.record.parts if parts is None else self.record.parts & {*parts, *["measures"] * ("report" in parts)}
        with store.staging() as staging:
            record = self.record
            if self.model_labels and record.model and not record.model.file:
                model = write_revision(staging, record.model, self.model_labels, self.scan, record.revision)
                files = {key: getattr(model, key) for key in ("file", "sha256", "corner") if not record.corrected}
                record = replace(record, model=model, outlines=replace(record.outlines, **files))
            if self.labels and not record.outlines.file:
                outlines = write_revision(staging, record.outlines, self.labels, self.scan, record.revision)
                record = replace(record, outlines=outlines)
            staged = staging / PARTS_NAME
            record = write_parts(staged, name, record, self.result, due, model_labels=self.model_labels, dose=dose)
            homes = {file: _part_for(file, staged, old) for file in adopt}
            for file, part in ((file, part) for file, part in homes.items() if part):
                (staged / part).mkdir(parents=True, exist_ok=True)
                shutil.copyfile(store.path / name / file, staged / part / file)
            adopted = [file for file, part in homes.items() if part]
            keep = () if parts is None or old is None else old.ledger.files.keys() - due
            return store.commit(name, staging, old, record, keep=keep, adopt=adopted, still_due=still_due)


def _part_for(file: str, staged: Path, old: Record | None) -> str | None:
    """The part that a file of this name is of, or was."""
    parts = (part.name for part in staged.glob("*") if (part / file).exists())
    return next(parts, None) or (old.ledger.part_of(file) if old else None)
