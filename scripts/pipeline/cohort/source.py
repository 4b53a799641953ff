"""An input of a run, and the scans in it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...io.read.names import VOLUME_SUFFIXES, case_name, has_suffix
from ...io.read.scans import FoundScan


@dataclass(frozen=True, kw_only=True)
class Input:
    """A volume file, or a DICOM file, folder or zip, with all that the user said of it."""

    name: str
    path: Path
    named: bool = False
    """Whether the user chose the name, so that it is not to be varied."""
    stored: bool = False
    """Whether it is the case of that name in the output folder, whose scan is read only if it is needed."""
    line: int = 0
    """Its line in a manifest, if one gave it."""
    columns: Mapping[str, str] = field(default_factory=dict)
    fault: str | None = None
    """Why that line cannot be used."""
    mask: Path | None = None
    landmarks: Path | None = None
    structures: Path | None = None
    series: int | None = None
    axes: str | None = None

    def __post_init__(self) -> None:
        if self.path.name.upper() == "DICOMDIR" and self.path.is_file():  # It stands for its folder.
            object.__setattr__(self, "path", self.path.resolve().parent)
            if not self.named and self.name.upper() == "DICOMDIR":
                object.__setattr__(self, "name", case_name(self.path))

    @property
    def is_dicom(self) -> bool:
        return self.path.is_dir() or not has_suffix(self.path, VOLUME_SUFFIXES)

    def case_names(self, scans: list[FoundScan]) -> list[str]:
        """A name for each scan in it: with a suffix for the study if it has several, and for the scan if that has."""
        sizes, names = Counter(scan.study for scan in scans), []
        for place, scan in enumerate(scans):
            number = sum(earlier.study == scan.study for earlier in scans[: place + 1])
            study, rest = f"_study{scan.study}" * (len(sizes) > 1), f"_scan{number}" * (sizes[scan.study] > 1)
            names.append(self.name + study + rest)
        return names
