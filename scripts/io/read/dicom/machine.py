"""What a header says of how a series was made, and whether that is conventional CT in true HU.

Dental CBCT calls itself CT and its values HU, so only a maker of conventional scanners counts as proof,
and only for models that are not their C-arms.
"""

import re

from pydicom.dataset import Dataset

from .elements import code, number
from .frames import frame_item

_CT_MAKERS = re.compile(r"\b(ge|siemens|philips|toshiba|canon|hitachi|fujifilm|uih|united imaging|neusoft|nms)\b")
_CONE_BEAM = re.compile(
    r"cbct|cone.?beam|\bdvt\b|dental|dyna.?ct|xper.?ct|artis|axiom|cios|arcadis|allura|azurion|innova|\bigs\b"
    r"|\boec\b|infinix|alphenix|mercuray|artiste|oncor|primus|sirona|galileos|orthophos"
)
_TELLING_FIELDS = ("Manufacturer", "ManufacturerModelName", "ImageType", "SeriesDescription", "ProtocolName")
_NOT_ATTENUATION = re.compile(r"\b(mip|minip|iodine|vnc|vmi|eff_atomic_num|electron_density|mat_specific)\b")


def is_conventional_ct(header: Dataset, rescale_type: str | None) -> bool:
    words = " ".join(str(header.get(field) or "") for field in _TELLING_FIELDS).lower()
    return (
        header.get("Modality") == "CT"
        and (rescale_type or "HU").upper() == "HU"
        and bool(_CT_MAKERS.search(str(header.get("Manufacturer") or "").lower().replace("_", " ")))
        and not _CONE_BEAM.search(words)
        and not _NOT_ATTENUATION.search(words)
    )


def slice_thickness_mm(header: Dataset) -> float | None:
    return number(frame_item(header, 0, "PixelMeasuresSequence"), "SliceThickness") or None


def kernel(header: Dataset) -> str | None:
    """The name of the reconstruction kernel, if it looks like one and so is safe to show."""
    value = frame_item(header, 0, "CTReconstructionSequence").get("ConvolutionKernel") or ""
    name = value if isinstance(value, str) else " ".join(map(str, value))
    return name if re.fullmatch(r"\w[\w .+#/-]{0,23}", name, re.ASCII) else None


def contrast(header: Dataset) -> bool | None:
    agent = code(header, "ContrastBolusAgent")
    if agent in ("NONE", "NO", "N", "NO CONTRAST", "NATIVE"):
        return False
    return True if agent or header.get("ContrastBolusAgentSequence") or number(header, "ContrastBolusVolume") else None
