"""What the commands that run over a cohort share: its faults, its carried columns, and its files."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from ...core.errors import MastisegError, listing
from ...io.write.to_text import write_csv
from ...pipeline.cohort.given import Case
from ...pipeline.store.output_folder import OutputFolder
from ...pipeline.store.tables import carried, doubt_message
from .strata import Row

logger = logging.getLogger("mastiseg")

COHORT = "cohort"


@dataclass(frozen=True)
class Fault:
    case: str
    status: Literal["refused", "doubtful", "unpaired"]
    cause: str


@dataclass
class Faults:
    """The cases of a run that lack some or all of their figures."""

    total: int
    found: list[Fault] = field(default_factory=list)

    @classmethod
    def among(cls, cases: list[Case]) -> "Faults":
        faults = cls(len(cases))
        for case in cases:
            if case.record is None:
                faults.found.append(Fault(case.name, "refused", case.cause))
            elif doubts := case.record.open_doubts:
                faults.found.append(Fault(case.name, "doubtful", doubt_message(doubts)))
        return faults

    @contextmanager
    def guarding(self, case: str) -> Iterator[None]:
        """Whatever goes wrong with one case in the block is noted, and does not stop the others."""
        try:
            yield
        except Exception as error:
            logger.debug("Details:", exc_info=True)
            cause = str(error) if isinstance(error, MastisegError) else f"{type(error).__name__}: {error}"
            self.found.append(Fault(case, "refused", cause))

    @property
    def rows(self) -> list[Row]:
        return [asdict(each) for each in self.found]

    def require_none(self) -> None:
        """A patient with one visit is no failure."""
        if failed := [each for each in self.found if each.status != "unpaired"]:
            lines = [f"{each.case}: {each.cause}" for each in failed]
            raise MastisegError(listing(lines, self.total, "have no good result"))


def with_columns(rows: list[Row], columns: Mapping[str, Mapping[str, str]]) -> list[Row]:
    """The rows, each followed by its case's columns of the manifest. A row's own patient, group and side stand."""
    own = {name for row in rows[:1] for name in row}
    names = dict.fromkeys(name for each in columns.values() for name in each)
    headings = carried((name for name in names if name not in own & {"patient", "visit", "group", "side"}), own)
    return [row | {heading: columns[row["case"]].get(name) for name, heading in headings.items()} for row in rows]


def writing(output: Path, command: str, subject: str, *, overwrite: bool) -> AbstractContextManager[Path]:
    """A folder whose files take the place of a command's earlier ones in ``output``, if they are of one subject."""
    return OutputFolder(output, overwrite=overwrite).writing(
        command,
        expected=[f"{command}.csv", f"{command}.html"],
        subject=subject,
        inherited=(output / f"{command}.json").is_file(),  # That is how 0.2.0 marked its tables.
    )


def write_tables(folder: Path, tables: Mapping[str, list[Row]]) -> None:
    """Those that have rows."""
    for name, rows in tables.items():
        if rows:
            write_csv(folder / f"{name}.csv", rows)
