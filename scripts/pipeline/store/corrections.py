"""New revisions of a case: another mask, other landmarks, or a review."""

from dataclasses import replace
from functools import cache

import numpy as np

from ...core.errors import OutputError
from ...core.label_map import LabelMap
from ...core.landmarks import Points
from ...core.segmentation import Checks, Segmentation, Verdict
from ...core.structures import MUSCLES, Muscle
from ..segmenter import Segmenter, placed_on
from ..step1_locate.marking import given_landmarks
from ..step3_check.findings import Inspection
from .cases import outlines_of
from .draft import Draft
from .record import Outlines, Review

_ERASED = Verdict("absent", "not in the mask that the user gave")


@cache
def checker() -> Segmenter:
    """The shipped model, which finds the head's pose and landmarks for the user's masks."""
    return Segmenter()


def with_mask(draft: Draft, given: LabelMap, *, complete: bool) -> Draft:
    """The case with a mask of the user's. A muscle that is as it was keeps its verdict, certainty and review.

    Args:
        complete: whether it was drawn with the doubtful muscles in view. The exports leave those out, so that a
            correction of one does not erase them.
    """
    record, old = draft.record, draft.labels
    labels = placed_on(draft.scan, given)
    if old and not complete:
        labels = _with_hidden(labels, old, record.checks.judged("doubtful"))
    same = {muscle for muscle in MUSCLES if old and not _differing(labels, old, muscle)}
    if len(same) == len(MUSCLES):
        return draft
    kept = {muscle.name: outcome for muscle in same if (outcome := record.review.outcome_of(muscle))}
    review = replace(record.review, outcome=None, muscles=kept)
    revised = _revised_percent(labels, draft.model_labels) if draft.model_labels else {}
    if record.model and revised["all"] == 0:
        return _revised(
            replace(draft, labels=labels), replace(record.model, landmarks=record.outlines.landmarks), review
        )
    earlier, verdicts = record.outlines, {}
    to_head = None if earlier.to_head is None else np.array(earlier.to_head)
    if to_head is None:
        checked = checker().check_given(draft.scan, labels)
    else:
        checks = Inspection(draft.scan, labels, to_head).checks(tuple(labels.boxes))
        checked = Segmentation(draft.scan, labels, checks, to_head, automatic=False)
    for muscle in MUSCLES:
        if muscle in same and muscle in earlier.checks.verdicts:
            verdicts[muscle] = earlier.checks.verdicts[muscle]
        elif muscle in labels.boxes or muscle in earlier.checks.verdicts:
            verdicts[muscle] = checked.checks.verdicts.get(muscle, _ERASED)
    outlines = replace(
        outlines_of(checked),
        checks=Checks(verdicts, checked.checks.remarks),
        certainty={m.name: earlier.certainty[m.name] for m in MUSCLES if m in same and m.name in earlier.certainty},
        revised_percent=revised,
    )
    outlines = replace(outlines, landmarks=earlier.landmarks or outlines.landmarks)
    return _revised(replace(draft, labels=labels), outlines, review)


def with_landmarks(draft: Draft, points_mm: Points) -> Draft:
    draft = with_skull(draft)
    landmarks = given_landmarks(points_mm, draft.scan, draft.result.to_head)
    return _revised(draft, replace(draft.record.outlines, landmarks=landmarks.as_json()), draft.record.review)


def with_review(draft: Draft, review: Review) -> Draft:
    return _revised(draft, draft.record.outlines, review)


def with_doubts_accepted(draft: Draft) -> Draft:
    outlines = draft.record.outlines
    return _revised(draft, replace(outlines, checks=outlines.checks.accepted()), draft.record.review)


def with_models_mask(draft: Draft) -> Draft:
    """The case as the model left it. The review's notes and time stay, and its outcomes go."""
    if not (draft.record.model and draft.model_labels):
        raise OutputError("this case has no mask of the model's to go back to")
    review = replace(draft.record.review, outcome=None, muscles={})
    return _revised(replace(draft, labels=draft.model_labels), draft.record.model, review)


def with_skull(draft: Draft) -> Draft:
    """A case of format 1, with the head's pose and the landmarks that its record lacks."""
    record = draft.record
    if record.outlines.to_head or not draft.labels:
        return draft
    found = outlines_of(checker().check_given(draft.scan, draft.labels))
    outlines = replace(record.outlines, to_head=found.to_head, landmarks=found.landmarks)
    return replace(
        draft, record=replace(record, outlines=outlines, model=record.model if record.corrected else outlines)
    )


def _revised(draft: Draft, outlines: Outlines, review: Review) -> Draft:
    record = draft.record
    changed = (outlines, review) != (record.outlines, record.review)
    return replace(draft, record=replace(record, outlines=outlines, review=review, revision=record.revision + changed))


def _with_hidden(labels: LabelMap, old: LabelMap, doubtful: frozenset[Muscle]) -> LabelMap:
    hidden = doubtful & old.boxes.keys()
    from_export = any(not _differing(labels, old, muscle) for muscle in labels.boxes)
    if not hidden or hidden & labels.boxes.keys() or not from_export:
        return labels
    values = labels.values.copy(order="K")
    for muscle in hidden:
        part = values[old.boxes[muscle]]
        part[old.part(muscle)[0] & (part == 0)] = muscle.value
    return LabelMap(values, labels.grid)


def _count(labels: LabelMap, muscle: Muscle) -> int:
    return round(labels.volumes_ml.get(muscle, 0) / labels.grid.voxel_ml)


def _differing(labels: LabelMap, other: LabelMap, muscle: Muscle) -> int:
    """The voxels that only one of two masks gives to a muscle."""
    both = 0
    if muscle in labels.boxes:
        box = labels.boxes[muscle]
        both = int(np.count_nonzero(labels.mask_over(muscle, box) & other.mask_over(muscle, box)))
    return _count(labels, muscle) + _count(other, muscle) - 2 * both


def _revised_percent(labels: LabelMap, model: LabelMap) -> dict[str, float | None]:
    """None for a muscle that was erased, which has no revised volume."""
    counts = {muscle.name: (_differing(labels, model, muscle), _count(labels, muscle)) for muscle in MUSCLES}
    counts["all"] = (sum(each for each, _ in counts.values()), sum(each for _, each in counts.values()))
    return {
        name: 100 * changed / voxels if voxels else None if changed else 0.0
        for name, (changed, voxels) in counts.items()
    }
