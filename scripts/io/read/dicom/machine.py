"""What a header says of how a series was made, and whether that is conventional CT in true HU.

Dental CBCT calls itself CT and its values HU, so only a maker of conventional scanners counts, and not for their
C-arms, projections or spectral maps. The images must bear it out as well: see ``core/hounsfield.py``.
"""

import re

from pydicom.dataset import Dataset

from ....core.scan import frame_digest
from .elements import code, items, number, text
from .frames import frame_item

_CT_MAKERS = re.compile(r"\b(ge|siemens|philips|toshiba|canon|hitachi|fujifilm|uih|united imaging|neusoft|nms)\b")
_CONE_BEAM = re.compile(
    r"cbct|cone.?beam|\bdvt\b|dental|dyna.?ct|xper.?ct|vaso.?ct|smart.?ct|artis|axiom|cios|arcadis|allura|azurion|zenition"
    r"|veradius|pulsera|innova|allia|\bigs\b|\boec\b|infinix|alphenix|multitom|mercuray|oncor|primus|sirona|galileos"
    r"|orthophos|c.?arm\b|flat.?panel"
)
_NOT_ATTENUATION = re.compile(
    r"(?<![a-z])(mip|minip|maxip|maximum|minimum|iodine|vnc|vue|vmi|kev|mono ?e|monoenergetic|monochromatic"
    r"|z ?eff\w*|eff atomic num|electron density|mat (specific|removed|fractional|modified)|subtract\w*)(?![a-z])"
)
_TELLING_FIELDS = (
    *("Manufacturer", "ManufacturerModelName", "ImageType", "SeriesDescription", "ProtocolName"),
    *("DerivationDescription", "ImageComments", "VolumeBasedCalculationTechnique"),
)
_X_RAY_CLASSES = ("1.2.840.10008.5.1.4.1.1.12.", "1.2.840.10008.5.1.4.1.1.13.")
_DIRECT_DENSITY_KERNEL = re.compile(r"S[dm]\d\d")


def is_conventional_ct(header: Dataset) -> bool:
    words = " ".join(text(header, field) for field in _TELLING_FIELDS).lower().replace("_", " ")
    spectral = items(header, "MultienergyCTCharacteristicsSequence")
    return (
        code(header, "Modality") == "CT"
        and not code(header, "SOPClassUID").startswith(_X_RAY_CLASSES)
        and code(frame_item(header, 0, "PixelValueTransformationSequence"), "RescaleType") in ("HU", "")
        and bool(_CT_MAKERS.search(text(header, "Manufacturer").lower().replace("_", " ")))
        and not (_CONE_BEAM.search(words) or _NOT_ATTENUATION.search(words))
        and not any(number(each, "MonoenergeticEnergyEquivalent") for each in (header, *spectral))
        and not _DIRECT_DENSITY_KERNEL.match(kernel(header) or "")
    )


def frame_of_reference(dataset: Dataset) -> str | None:
    """The digest of the frame of reference that a dataset names."""
    return frame_digest(uid) if (uid := text(dataset, "FrameOfReferenceUID")) else None


def slice_thickness_mm(header: Dataset) -> float | None:
    return number(frame_item(header, 0, "PixelMeasuresSequence"), "SliceThickness") or None


def kernel(header: Dataset) -> str | None:
    """The name of the reconstruction kernel, if it looks like one and so is safe to show."""
    name = text(frame_item(header, 0, "CTReconstructionSequence"), "ConvolutionKernel").replace("\\", " ")
    return name if re.fullmatch(r"\w[\w .+#/-]{0,23}", name, re.ASCII) else None


def contrast(header: Dataset) -> bool | None:
    agent = code(header, "ContrastBolusAgent")
    if agent in ("NONE", "NO", "N", "NO CONTRAST", "NATIVE"):
        return False
    return (
        True if agent or items(header, "ContrastBolusAgentSequence") or number(header, "ContrastBolusVolume") else None
    )
