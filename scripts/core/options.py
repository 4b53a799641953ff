"""What a run over scans should write. It imports nothing heavy, so a bad option is refused at once."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .axes import as_axes
from .errors import SettingError
from .levels import LEVELS, parse_levels

FORMATS = ("nifti", "nrrd", "rtstruct", "seg", "stl")
DICOM_FORMATS = frozenset({"rtstruct", "seg"})


@dataclass(frozen=True, kw_only=True)
class Options:
    """
    Args:
        formats: any of nifti, nrrd, rtstruct, seg and stl, as a list or separated by commas.
        measure: whether to write measurements.csv.
        report: whether to write each case's report.html, and index.html. Reports need the measurements.
        overwrite: whether to segment stored cases again, and to set aside other files that are in the way.
        series: the DICOM Series Number to use, in place of each study's best volume.
        conventional_ct: the user's word that the scans are conventional CT in true HU.
        add_to: an RTSTRUCT, or a folder or zip with one, to whose copy the ``rtstruct`` output adds the muscles.
        names: a table of the clinic's own names and colours for the structures in RTSTRUCT and SEG.
        axes: three letters, such as ``LPI``, for where the scans' axes truly point if their headers are wrong.
        levels: further levels to measure at, such as ``low=arch-25``, as a list or separated by commas.
    """

    formats: Sequence[str] = ("nifti",)
    measure: bool = True
    report: bool = True
    overwrite: bool = False
    series: int | None = None
    conventional_ct: bool = False
    add_to: str | Path | None = None
    names: str | Path | None = None
    axes: str | None = None
    levels: Sequence[str] = ()

    def __post_init__(self) -> None:
        given = self.formats if isinstance(self.formats, list | tuple) else str(self.formats).split(",")
        names = [name for each in given if (name := str(each).strip().lower())]
        if unknown := [name for name in names if name not in FORMATS]:
            raise SettingError(f"formats must be among {', '.join(FORMATS)}, not {', '.join(unknown)}")
        object.__setattr__(self, "formats", tuple(name for name in FORMATS if name in names))
        for name in ("measure", "report", "overwrite", "conventional_ct"):
            object.__setattr__(self, name, as_flag(name, getattr(self, name)))
        object.__setattr__(self, "report", self.report and self.measure)
        if self.series is not None and type(self.series) is not int:
            raise SettingError(f"series must be a DICOM Series Number, not {self.series!r}")
        object.__setattr__(self, "axes", self.axes and as_axes(self.axes))
        further = parse_levels(self.levels)[len(LEVELS) :]
        object.__setattr__(self, "levels", tuple(map(str, further)))
        if self.names is not None and not Path(self.names).is_file():
            raise SettingError(f"names must be a table of structures, and there is no {self.names}")
        if self.add_to is not None and "rtstruct" not in self.formats:
            raise SettingError("add_to needs rtstruct among the formats")
        if self.add_to is not None and not Path(self.add_to).exists():
            raise SettingError(f"add_to must be an RTSTRUCT, and there is no {self.add_to}")


def as_flag(name: str, value: object) -> bool:
    """A yes or no. Command lines pass ``false`` as text, which Python would take for true."""
    spelled = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    if str(value).lower() not in spelled:
        raise SettingError(f"{name} must be true or false, not {value!r}")
    return spelled[str(value).lower()]


def require_known(names: Iterable[str], known: Iterable[str], *, what: str = "setting") -> None:
    """Refuse a name that is not among the known ones, and suggest the nearest."""
    known = list(known)
    if unknown := sorted(set(names) - set(known)):
        guess = difflib.get_close_matches(unknown[0], known, n=1)
        raise SettingError(f"there is no {what} {unknown[0]!r}" + (f"; did you mean {guess[0]!r}?" if guess else ""))
