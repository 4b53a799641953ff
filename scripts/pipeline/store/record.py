"""All that the store knows of one case."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ...core.segmentation import Checks, Verdict
from ...core.structures import Muscle
from ..step4_measure.measures import Measures
from .ledger import Ledger

Outcome = Literal["accepted", "rejected"]

REJECTED = "rejected in review"


@dataclass(frozen=True)
class Source:
    """Where a scan was last seen."""

    path: str
    relative: str
    """The same from the output folder, for when both have moved together."""
    stamp: str
    key: str | None = None
    """Which scan it is, of those in a DICOM input."""

    @classmethod
    def at(cls, path: Path, output: Path, stamp: str, key: str | None) -> "Source":
        path, output = path.resolve(), output.resolve()
        return cls(str(path), os.path.relpath(path, output) if path.drive == output.drive else str(path), stamp, key)

    def places(self, output: Path) -> list[Path]:
        return list(dict.fromkeys([Path(self.path), (output.resolve() / self.relative).resolve()]))


@dataclass(frozen=True, kw_only=True)
class ScanFacts:
    fingerprint: str
    file: str
    shape: Sequence[int]
    spacing_mm: Sequence[float]
    source: Source | None = None
    """None in a record of format 1, until its scan is given again."""
    series: str | None = None
    series_number: int | None = None
    """The Series Number, if the user chose it."""
    axes: str | None = None
    to_header: Sequence[Sequence[float]] | None = None
    """The matrix to the header's space, if ``axes`` overrule it."""
    slice_thickness_mm: float | None = None
    kernel: str | None = None
    contrast: bool | None = None
    conventional_ct: bool = False


@dataclass(frozen=True, kw_only=True)
class Outlines:
    """One revision of a case's mask and landmarks, with what was found when it was made."""

    checks: Checks
    file: str | None = None
    """The mask of all muscles, cropped to their box. Format 1 has none, and its exported mask stands in."""
    sha256: str | None = None
    corner: Sequence[int] = (0, 0, 0)
    """The index in the scan of that file's first voxel."""
    certainty: Mapping[str, float] = field(default_factory=dict)
    automatic: bool = True
    revised_percent: Mapping[str, float | None] = field(default_factory=dict)
    """For each muscle and for ``all``, the voxels added to or removed from the model's, over the revised volume."""
    to_head: Sequence[Sequence[float]] | None = None
    landmarks: Mapping[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Review:
    outcome: Outcome | None = None
    note: str = ""
    seconds: float = 0.0
    muscles: Mapping[str, Outcome] = field(default_factory=dict)
    """Outcomes of single muscles, which go before that of the case."""
    muscle_notes: Mapping[str, str] = field(default_factory=dict)

    def outcome_of(self, muscle: Muscle) -> Outcome | None:
        return self.muscles.get(muscle.name, self.outcome)

    def applied_to(self, checks: Checks) -> Checks:
        """Accepting a muscle lifts its doubt. A rejected one is doubtful, and so has no figures and no exports."""
        lifted = checks.accepted().verdicts
        verdicts = dict(checks.verdicts)
        for muscle, verdict in checks.verdicts.items():
            if self.outcome_of(muscle) == "accepted":
                verdicts[muscle] = lifted[muscle]
            elif self.outcome_of(muscle) == "rejected" and verdict.kind != "absent":
                verdicts[muscle] = Verdict("doubtful", REJECTED, verdict.field_of_view)
        return replace(checks, verdicts=verdicts)


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What has been asked of a case so far, and so is renewed when its mask changes."""

    formats: Sequence[str] = ()
    measure: bool = False
    report: bool = False
    conventional_ct: bool = False
    levels: Sequence[str] = ()
    add_to: str | None = None
    names: str | None = None
    stamps: Mapping[str, str] = field(default_factory=dict)
    """Of the user's files, when they were last taken in: ``add_to``, ``names``, ``mask`` and ``landmarks``."""

    def parts(self, checks: Checks) -> set[str]:
        """The formats hold no doubtful muscle, since other systems would lose the warning."""
        extras = {"doubtful": not checks.passed, "measures": self.measure, "report": self.report}
        return {*(self.formats if checks.judged("measured", "cut") else ()), *(k for k, on in extras.items() if on)}


@dataclass(frozen=True, kw_only=True)
class Record:
    version: str
    """The release that made its figures."""
    scan: ScanFacts
    outlines: Outlines
    model: Outlines | None = None
    """The method's own outlines; None if the user gave the first mask."""
    method: Mapping[str, Any] | None = None
    seconds: float | None = None
    revision: int = 0
    """Counts every change of the mask, the landmarks or the review."""
    review: Review = field(default_factory=Review)
    columns: Mapping[str, str] = field(default_factory=dict)
    """The case's row of a manifest, without ``scan`` and ``case``."""
    order: int = 0
    """That row's line, which puts a patient's visits in order."""
    wanted: Wanted = field(default_factory=Wanted)
    measures: Measures = field(default_factory=Measures)
    """Without the areas by height, which are a table in its folder."""
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def checks(self) -> Checks:
        """The verdicts after review."""
        return self.review.applied_to(self.outlines.checks)

    @property
    def corrected(self) -> bool:
        return not self.outlines.automatic

    @property
    def open_doubts(self) -> tuple[str, ...]:
        """Why muscles are doubtful that no review has decided on."""
        undecided = {m: verdict for m, verdict in self.checks.verdicts.items() if verdict.reason != REJECTED}
        return Checks(undecided).failures

    @property
    def parts(self) -> set[str]:
        """The groups of files that its folder should hold."""
        return self.wanted.parts(self.checks) | ({"model"} if self.corrected and self.model else set())
