"""Turning a sitting's work into a revision in the store."""

from dataclasses import replace

from ...core.errors import InputError
from ...pipeline.store.cases import ConflictError
from ...pipeline.store.corrections import with_landmarks, with_mask, with_models_mask
from ...pipeline.store.draft import Draft
from ...pipeline.store.record import Outcome, Review
from ...pipeline.store.tables import write_tables
from .sitting import Sitting
from .unsaved import outcome_digest


def save(sitting: Sitting, outcome: Outcome | None) -> None:
    """Without an outcome, the case keeps its own, except that an acceptance does not cover later edits."""
    if sitting.outdated:
        raise ConflictError("it has been changed since the unsaved edits were made; keep or discard them first")
    if sitting.mask.edited and not sitting.mask.labels.boxes:
        raise InputError("no muscle would be left in the mask; undo that, and reject the case")
    draft = unedited = sitting.saved
    if sitting.mask.edited:
        draft = with_mask(draft, sitting.mask.labels, complete=True)
    if sitting.placed_mm:
        draft = with_landmarks(draft, sitting.points_mm)
    earlier = sitting.record.review.outcome
    standing = None if earlier == "accepted" and draft is not unedited else earlier
    notes = {key: text for key, text in sitting.notes.items() if text}
    review = Review(outcome=outcome or standing, note=notes.pop("", ""), muscles=sitting.rulings, muscle_notes=notes)
    _commit(sitting, draft, review)


def revert(sitting: Sitting) -> None:
    """Go back to the model's mask and landmarks. The corrected revision stays in the store."""
    draft = with_models_mask(sitting.saved)
    _commit(sitting, draft, draft.record.review)


def _commit(sitting: Sitting, draft: Draft, review: Review) -> None:
    old = sitting.record
    review = replace(review, seconds=round(old.review.seconds + sitting.unsaved.seconds, 1))
    draft = replace(draft, record=replace(draft.record, review=review, revision=old.revision + 1))
    # The draft outlasts the whole save. After a kill, this tells whether it is still unsaved work.
    sitting.keep(saving=outcome_digest(draft.record), mark=sitting.unsaved.mark)
    record = draft.save(sitting.store, sitting.name, old)
    write_tables(sitting.store)
    sitting.start_afresh(record, replace(draft, record=record))
