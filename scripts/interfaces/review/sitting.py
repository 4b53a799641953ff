"""A case that is open for review: its saved revision, with the unsaved edits applied."""

import hashlib
import uuid
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.geometry import Box
from ...core.landmarks import Landmarks, Points
from ...core.scan import Scan
from ...pipeline.step1_locate.marking import given_landmarks
from ...pipeline.step5_report.viewer.view_grid import usual_places_mm, view_grid
from ...pipeline.step5_report.viewer.view_volume import view_volume
from ...pipeline.store.cases import Store
from ...pipeline.store.draft import Draft
from ...pipeline.store.record import Outcome, Record
from .edits import Edit, Placement, Ruling
from .unsaved import DRAFT_NAME, Unsaved, base_of, stamp_for, write_unsaved
from .working_mask import WorkingMask

_MARGIN_MM = 10.0
_MAX_VOXELS = 36_000_000


class Sitting:
    """Each change is written to the draft first, and returns the box of the scan in which voxels changed."""

    def __init__(self, store: Store, name: str, record: Record, scan: Scan, unsaved: Unsaved) -> None:
        self.store, self.name, self.folder = store, name, store.path / name
        self.saved = Draft.of(store, name, record, scan, store.labels(name, record, record.outlines, scan))
        self.record, self.unsaved, result = record, unsaved, self.saved.result
        # The reviewer must also reach the landmarks, and the parts of a muscle that the outline has missed.
        points_mm = [*self.points_mm.values(), *(usual_places_mm(result, muscle) for muscle in result.muscles)]
        self.view = view_volume(result, view_grid(result, _MARGIN_MM, _MAX_VOXELS, np.vstack(points_mm)))
        self.view_name = hashlib.sha256(self.view.grid.corners_mm().tobytes()).hexdigest()[:16]
        self.mask = WorkingMask(result.labels, scan, self.view.scale)
        for edit in unsaved.edits:
            self.mask.apply(edit)

    @property
    def stamp(self) -> str:
        return stamp_for(self.record, self.unsaved)

    @property
    def outdated(self) -> bool:
        """Whether the case got a new revision after the unsaved work was begun."""
        return self.unsaved.holds_work and self.unsaved.base != base_of(self.record)

    @property
    def placed_mm(self) -> Points:
        return {edit.landmark: np.array(edit.point_mm) for edit in self.unsaved.edits if isinstance(edit, Placement)}

    @property
    def points_mm(self) -> Points:
        saved = self.saved.result.landmarks
        return {**(saved.points_mm if saved else {}), **self.placed_mm}

    @property
    def landmarks(self) -> Landmarks | None:
        result = self.saved.result
        return given_landmarks(self.points_mm, result.scan, result.to_head) if self.placed_mm else result.landmarks

    @property
    def rulings(self) -> dict[str, Outcome]:
        ruled = {edit.muscle: edit.outcome for edit in self.unsaved.edits if isinstance(edit, Ruling)}
        return {name: outcome for name, outcome in {**self.record.review.muscles, **ruled}.items() if outcome}

    @property
    def notes(self) -> dict[str, str]:
        return {"": self.record.review.note, **self.record.review.muscle_notes, **self.unsaved.notes}

    def edit(self, edit: Edit) -> Box | None:
        if isinstance(edit, Placement):
            points_mm = {**self.points_mm, edit.landmark: np.array(edit.point_mm)}
            given_landmarks(points_mm, self.saved.scan, self.saved.result.to_head)
        box = self.mask.apply(edit)
        if box is None and not isinstance(edit, Placement | Ruling):
            return self.mask.undo()
        self.keep(edits=(*self.unsaved.edits, edit), undone=())
        return box

    def undo(self) -> Box | None:
        if not (edits := self.unsaved.edits):
            return None
        self.keep(edits=edits[:-1], undone=(*self.unsaved.undone, edits[-1]))
        return self.mask.undo()

    def redo(self) -> Box | None:
        if not (undone := self.unsaved.undone):
            return None
        self.keep(edits=(*self.unsaved.edits, undone[-1]), undone=undone[:-1])
        return self.mask.apply(undone[-1])

    def note(self, key: str, text: str) -> None:
        self.keep(notes={**self.unsaved.notes, key: text})

    def keep(self, **changes: Any) -> None:
        """Write the draft, with some of its fields changed."""
        self.unsaved = replace(self.unsaved, **{"mark": uuid.uuid4().hex, **changes})
        write_unsaved(self.folder, self.unsaved)

    def start_afresh(self, record: Record, saved: Draft) -> None:
        """Drop the draft, and go on from a revision that is in the store."""
        (self.folder / DRAFT_NAME).unlink(missing_ok=True)
        self.saved, self.record, self.unsaved = saved, record, Unsaved.none(record)
        self.mask = WorkingMask(saved.result.labels, saved.scan, self.view.scale)
