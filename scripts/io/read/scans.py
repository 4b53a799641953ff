"""Reading a scan from whatever form it comes in."""

from dataclasses import dataclass, replace
from pathlib import Path

from ...core.errors import InputError, naming, reading
from ...core.scan import Scan
from .dicom.acquisitions import acquisitions_of
from .dicom.quiet import quiet
from .dicom.stacks import Stack
from .dicom.studies import find_studies
from .dicom.volume import read_stack
from .from_metaimage import read_metaimage
from .from_nifti import read_nifti
from .from_nrrd import read_nrrd
from .names import METAIMAGE_SUFFIXES, NIFTI_SUFFIXES, NRRD_SUFFIXES, VOLUME_SUFFIXES, has_suffix

_READERS = {NIFTI_SUFFIXES: read_nifti, NRRD_SUFFIXES: read_nrrd, METAIMAGE_SUFFIXES: read_metaimage}


@dataclass(frozen=True, eq=False)
class FoundScan:
    """A scan whose voxels have not been read: a volume file, or the best volume of one DICOM acquisition."""

    path: Path
    stack: Stack | None = None
    study: int = 1
    """The place of its study among those of its input, from 1 and oldest first."""

    @property
    def key(self) -> str | None:
        """A digest of its DICOM UIDs, by which it is known again wherever its files are moved."""
        return self.stack.key if self.stack else None

    @property
    def description(self) -> str | None:
        return self.stack.description if self.stack else None

    def as_stored(self) -> Scan:
        """The scan as its header has it, whether or not that tells its sides."""
        with reading(self.path), quiet():
            return replace(read_stack(self.stack) if self.stack else read_volume(self.path), source=self.path)

    def read(self, axes: str | None = None) -> Scan:
        with naming(self.path):
            return self.as_stored().with_axes(axes)


@dataclass(frozen=True)
class Contents:
    scans: list[FoundScan]
    passed_over: list[str]
    """Each series that is not among the scans, with the reason."""


def find_scans(path: str | Path, *, series: int | None = None) -> Contents:
    """The scans in a file, folder or zip: one for each acquisition, oldest first. There is at least one.

    ``series`` is a DICOM Series Number; by default each acquisition's best volume is taken.
    """
    path = Path(path)
    with reading(path), quiet():
        require_exists(path)
        if path.is_file() and has_suffix(path, VOLUME_SUFFIXES):
            return Contents([FoundScan(path)], [])
        studies, scans, passed_over = find_studies(path), [], []
        for place, volumes in enumerate(studies.volumes, 1):
            for best, *others in acquisitions_of([each for each in volumes if series in (None, each.number)]):
                scans.append(FoundScan(path, best, place))
                passed_over += [_why_not(each, best) for each in others]
        if not scans:
            found = "; ".join(stack.description for volumes in studies.volumes for stack in volumes)
            if unusable := [each for each in studies.others if each.number == series]:
                raise InputError(str(unusable[0]))
            raise InputError(f"it has no series {series}, but {found}")
    return Contents(scans, [*passed_over, *(str(each) for each in studies.others if series is None)])


def read_scan(path: str | Path, *, series: int | None = None, axes: str | None = None) -> Scan:
    """Read a NIfTI, NRRD or MetaImage file, or the one study in a DICOM file, folder or zip.

    Args:
        series: a DICOM Series Number; by default the study's best CT volume is taken.
        axes: three letters, such as ``LPI``, for where the scan's axes truly point if its header is wrong.
    """
    scans = find_scans(path, series=series).scans
    if (studies := len({scan.study for scan in scans})) > 1:
        with naming(path):
            raise InputError(f"it holds {studies} studies, and one is needed here")
    with quiet():
        return max(scans, key=lambda scan: scan.stack.merit() if scan.stack else ()).read(axes)


def read_volume(path: Path) -> Scan:
    """A NIfTI, NRRD or MetaImage file, even if its sides are unknown."""
    return next(read for suffixes, read in _READERS.items() if has_suffix(path, suffixes))(path)


def _why_not(stack: Stack, best: Stack) -> str:
    if stack.passes[1] > 1 and stack.number == best.number:
        return f"{stack.description} covers the same anatomy as pass {best.passes[0]}, which is used"
    return f"{stack.description} is another reconstruction of the acquisition that series {best.number} stands for"


def require_exists(path: Path) -> None:
    if not path.exists():
        raise InputError("there is no such file or folder")
