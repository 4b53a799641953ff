"""Reading a scan from whatever form it comes in."""

from dataclasses import replace
from pathlib import Path

from ...core.errors import InputError, naming
from ...core.scan import Scan
from .dicom.studies import find_studies
from .dicom.volume import read_stack
from .from_metaimage import read_metaimage
from .from_nifti import read_nifti
from .from_nrrd import read_nrrd
from .names import METAIMAGE_SUFFIXES, NIFTI_SUFFIXES, NRRD_SUFFIXES, has_suffix

_READERS = {NIFTI_SUFFIXES: read_nifti, NRRD_SUFFIXES: read_nrrd, METAIMAGE_SUFFIXES: read_metaimage}


def read_scan(path: str | Path, *, series: int | None = None) -> Scan:
    """Read a NIfTI, NRRD or MetaImage file, or the one study in a DICOM file, folder or zip.

    ``series`` is a DICOM Series Number; by default the study's best CT volume is taken.
    """
    path = Path(path)
    with naming(path):
        require_exists(path)
        for suffixes, reader in _READERS.items():
            if has_suffix(path, suffixes) and path.is_file():
                return replace(reader(path), source=path)
        studies = find_studies(path)
        if len(studies) > 1:
            raise InputError(f"it holds {len(studies)} studies, and one is needed here")
        return replace(read_stack(studies[0].pick(series)), source=path)


def require_exists(path: Path) -> None:
    if not path.exists():
        raise InputError("there is no such file or folder")
