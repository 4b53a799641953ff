"""Coverage-guided fuzzing of the readers: fuzz.py FOLDER [SECONDS]. It needs `pip install atheris`.

A reader may answer or raise one of mastiseg's errors. Any other exception, and any message that shows the patient's
name or ID, is saved in FOLDER/findings. So is an input that takes over a minute or 2 GB, which ends the run.
"""

import hashlib
import io
import logging
import random
import re
import resource
import sys
import tempfile
import traceback
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

import atheris
import nibabel
import nrrd
import numpy as np
import SimpleITK

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

with atheris.instrument_imports(include=["mastiseg"]):
    from mastiseg.analyses.dose.dose_grid import read_dose
    from mastiseg.core.errors import MastisegError
    from mastiseg.io.read.labels import read_labels
    from mastiseg.io.read.scans import find_scans

from dicom_forms import ENCODERS, PLAIN, encoded, segmentation, square, structure_set
from helpers import PATIENT_ID, PATIENT_NAME, ct_slices, dataset, enhanced_ct, rt_dose

MEMORY_MB = 2048
KINDS = ("series", "slice", "image", "zip", "labels", "dose", "nii", "nii.gz", "nrrd", "mha")
"""An input's first byte picks one. Of a ``series`` all slices are made from the input; a ``slice`` joins sound ones."""

VOXELS = np.random.default_rng(0).integers(0, 9, (5, 4, 5)).astype(np.int16)
AFFINE = np.diag([-1.0, -1, 2, 1])
SOUND = ct_slices(VOXELS, AFFINE, FrameOfReferenceUID="1.2.3")
ODD_NUMBERS = b"0 -1 1 9 99 999999 9e9 -9e9 1e-9 .02 1e99 nan inf \\ \0\0 \1\0 \x08\0 \x40\0 \xff\xff".split()
HEIGHT = b"7777.0"
"""Stands for a slice's height, which differs in each copy."""


def seeds(scratch: Path) -> Iterator[tuple[str, bytes]]:
    extras = {"PixelPaddingValue": 8, "AcquisitionNumber": 1, "AcquisitionTime": "120000", "ConvolutionKernel": "H30s"}
    (one,) = ct_slices(VOXELS, AFFINE, [0], **extras, Manufacturer="SIEMENS", SpecificCharacterSet="ISO_IR 100")
    one.ImagePositionPatient = [0, 0, float(HEIGHT)]
    for syntax in (*PLAIN, *ENCODERS):
        yield "series", encoded(one, syntax)
        yield "image", encoded(enhanced_ct(VOXELS, AFFINE), syntax, fragments=2)
    one.BitsStored, one.PixelRepresentation, one.PhotometricInterpretation = 12, 0, "MONOCHROME1"
    yield "series", encoded(one, preamble=False)
    yield "slice", encoded(SOUND[2])
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(PATIENT_NAME, encoded(enhanced_ct(VOXELS, AFFINE)))
    yield "zip", packed.getvalue()
    rois = {"Masseter_L": [square(0.5, 3.5, z) for z in (0, 4, 8)], "Masseter_R1": [square(1, 3, 2)]}
    planes = dict.fromkeys((0, 2, 6), VOXELS[..., 0] > 3)
    plan = {"ReferencedRTPlanSequence": [dataset(ReferencedSOPInstanceUID="1.9")]}
    for syntax in PLAIN[:2]:
        yield "labels", encoded(structure_set(rois), syntax)
        yield "labels", encoded(segmentation({"Masseter_L": planes, "Masseter_R": planes}, SliceThickness=2), syntax)
        yield "dose", encoded(rt_dose(VOXELS * 1.0, AFFINE, **plan), syntax)
    for kind in ("nii", "nii.gz"):
        for image in (nibabel.Nifti1Image(VOXELS, AFFINE), nibabel.Nifti2Image(VOXELS, AFFINE)):
            image.set_qform(AFFINE, 1)
            table = b'<LabelTable><Label Key="1">masseter_left</Label></LabelTable>'
            image.header.extensions.append(nibabel.nifti1.Nifti1Extension(30, table))
            nibabel.save(image, scratch / f"seed.{kind}")
            yield kind, (scratch / f"seed.{kind}").read_bytes()
    for encoding in ("raw", "gzip", "bzip2", "ascii"):
        header = {"space": "LPS", "space directions": np.eye(3), "encoding": encoding, "Segment0_Name": "Masseter_L"}
        nrrd.write(str(scratch / "seed.nrrd"), VOXELS % 2, header | {"Segment0_Layer": "0", "byte skip": 0})
        yield "nrrd", (scratch / "seed.nrrd").read_bytes()
    for compress in (False, True):
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(VOXELS), scratch / "seed.mha", compress)
        yield "mha", (scratch / "seed.mha").read_bytes()


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Half the time, an odd number in the place of another, which keeps the lengths that hold a file together."""
    rng, numbers = random.Random(seed), list(re.finditer(rb"[-+.\de]*\d|(?<=US\x02\0)..", data[1:], re.DOTALL))
    if not numbers or rng.random() < 0.5:
        return atheris.Mutate(data, max_size)
    start, stop = rng.choice(numbers).span()
    return data[: start + 1] + rng.choice(ODD_NUMBERS).ljust(stop - start)[: stop - start] + data[stop + 1 :]


class Target:
    def __init__(self, scratch: Path, findings: Path) -> None:
        self.scratch, self.findings = scratch, findings
        for name in ("series", "slice", "dose"):
            (scratch / name).mkdir()
        for number, each in enumerate(SOUND):
            (scratch / f"slice/{number}").write_bytes(encoded(each))
        self.scan = find_scans(scratch / "slice").scans[0].read()

    def __call__(self, data: bytes) -> None:
        try:
            self.read(KINDS[data[0] % len(KINDS)] if data else "image", data[1:])
        except MastisegError as error:
            if PATIENT_NAME in str(error) or PATIENT_ID in str(error):
                self.save(data, "a message names the patient", str(error))
        except Exception as error:
            ours = [each for each in traceback.extract_tb(error.__traceback__) if each.filename != __file__]
            self.save(data, f"{type(error).__name__} at {ours[-1]}", traceback.format_exc())

    def read(self, kind: str, content: bytes) -> None:
        path = self.scratch / kind
        if kind == "series":
            for number in range(5):
                (path / f"{PATIENT_NAME}{number}").write_bytes(content.replace(HEIGHT, b"%06.1f" % (2 * number)))
        elif kind in ("slice", "dose"):
            (path / "2").write_bytes(content)
        else:
            (path := self.scratch / f"input.{kind}").write_bytes(content)
        if kind == "dose":
            read_dose(path).at(np.zeros((1, 3)))
        if kind not in ("labels", "dose"):
            for found in find_scans(path).scans:
                found.read("LPI" if len(content) % 2 else None)
        if kind in ("labels", "nii", "nrrd"):
            for scan in (self.scan, None):
                _ = read_labels(path, scan=scan).volumes_ml

    def save(self, data: bytes, kind: str, details: str) -> None:
        path = self.findings / hashlib.sha256(kind.encode()).hexdigest()[:8]
        if not path.exists():
            path.write_bytes(data)
            path.with_suffix(".txt").write_text(details, errors="replace")


def main(folder: Path, seconds: int) -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    corpus, findings = folder / "corpus", folder / "findings"
    for each in (corpus, findings):
        each.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for number, (kind, content) in enumerate(seeds(Path(scratch))):
            (corpus / f"seed{number}").write_bytes(bytes([KINDS.index(kind)]) + content)
        # libFuzzer looks at the memory in use only once a second, so the system holds a wider limit at all times.
        resource.setrlimit(resource.RLIMIT_DATA, (3 * MEMORY_MB << 20,) * 2)
        limits = [
            f"-max_total_time={seconds}",
            "-timeout=60",
            f"-rss_limit_mb={MEMORY_MB}",
            "-max_len=8192",
            "-len_control=0",
        ]
        words = [sys.argv[0], str(corpus), *limits, f"-artifact_prefix={findings}/", "-print_final_stats=1"]
        atheris.Setup(words, Target(Path(scratch), findings), custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1800)
