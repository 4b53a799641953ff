"""Builders of test inputs. They use nibabel, pydicom and scipy, not the code under test."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, ExplicitVRLittleEndian, RTDoseStorage, generate_uid
from scipy.ndimage import affine_transform
from scipy.spatial.transform import Rotation

from mastiseg import MUSCLES, Segmentation
from mastiseg.core.label_map import LabelMap
from mastiseg.core.segmentation import Checks, Verdict
from mastiseg.interfaces.cli import main

ROOT = Path(__file__).resolve().parents[1]
LPS = np.diag([-1.0, -1, 1, 1])
PATIENT_NAME, PATIENT_ID = "Zzyzx^Quux", "ID-998877"


TINY = ("--epoch-length", 2, "--batch-size", 2, "--patch-size", "[32,32,32]", "--simulations", 0)


def cli(*words):
    """Run the command line in this process, and return its exit status."""
    try:
        main([str(word) for word in words])
    except SystemExit as stop:
        return stop.code
    return 0


def segment_once(*words):
    """``mastiseg segment`` with one pass, as the fixture ``segmenter`` has."""
    return cli("segment", "--augment", "none", *words)


def python(*words, cwd=ROOT, check=True, prefix=(), **options):
    done = subprocess.run(
        [*prefix, sys.executable, *map(str, words)], cwd=cwd, capture_output=True, text=True, **options
    )
    assert not check or done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def loopback_only():
    """A command prefix that gives torchrun, which listens on every interface, a network with none but loopback."""
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs network namespaces and iproute2")
    return [*prefix, "env", "GLOO_SOCKET_IFNAME=lo", "PET_LOCAL_ADDR=127.0.0.1"]


def torchrun(*words, **options):
    return python("-m", "torch.distributed.run", "--nproc-per-node", 2, *words, prefix=loopback_only(), **options)


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def array_of(path):
    return np.asanyarray(nibabel.load(path).dataobj)


def dice(a, b):
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))


def mean_dice(a, b, values=range(1, 9)):
    kept = (a > 0) | (b > 0)
    a, b = a[kept], b[kept]
    return np.mean([dice(a == value, b == value) for value in values])


def motion(degrees=(0, 0, 0), shift=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix(), shift
    return matrix


def regrid(array, affine, shape, new_affine, *, order=1, fill=0):
    return affine_transform(array, np.linalg.solve(affine, new_affine), output_shape=shape, order=order, cval=fill)


def save_nifti(path, array, affine):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(array, affine), path)
    return path


def ellipsoid(radii, spacing, degrees=(0, 0, 0)):
    """A mask of a turned ellipsoid at the origin, and its affine."""
    shape = (2 * (max(radii) + 4) / np.array(spacing)).astype(int)
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = -shape * np.array(spacing) / 2 + 0.137
    x, y, z = (
        np.float32(line * spacing[i] + affine[i, 3]) for i, line in enumerate(np.ogrid[tuple(map(slice, shape))])
    )
    turn = motion(degrees)[:3, :3].astype(np.float32)
    return sum(((x * turn[0, i] + y * turn[1, i] + z * turn[2, i]) / radii[i]) ** 2 for i in range(3)) <= 1, affine


def result_with(scan, values=None):
    """A result without the network: these labels, or a block as the right masseter, all judged as measured."""
    if values is None:
        values = np.zeros(scan.grid.shape, np.uint8)
        values[tuple(slice(size // 4, size // 2) for size in values.shape)] = 1
    verdicts = {muscle: Verdict("measured") for muscle in MUSCLES if muscle.value in values}
    return Segmentation(scan, LabelMap(values, scan.grid), Checks(verdicts))


def dataset(**elements):
    made = Dataset()
    made.update(elements)
    return made


def numbers(values):
    return [float(f"{value:.8g}") for value in np.ravel(values)]


def save_dicom(path, ds):
    ds.file_meta = getattr(ds, "file_meta", None) or FileMetaDataset()
    ds.file_meta.update({"MediaStorageSOPClassUID": ds.SOPClassUID, "MediaStorageSOPInstanceUID": ds.SOPInstanceUID})
    if "TransferSyntaxUID" not in ds.file_meta:
        ds.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    if pydicom.__version__.startswith("2."):
        ds.is_little_endian, ds.is_implicit_VR = True, ds.file_meta.TransferSyntaxUID.is_implicit_VR
        ds.save_as(path, write_like_original=False)
    else:
        ds.save_as(path, enforce_file_format=True)
    return path


def pixel_module(array):
    """For an array of (columns, rows, frames)."""
    return {
        "Columns": array.shape[0],
        "Rows": array.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": int(array.dtype.kind == "i"),
        "PixelData": array.T.tobytes(),
    }


def plane_module(affine, level=0):
    lps = LPS @ affine
    spacing = np.linalg.norm(lps[:3, :2], axis=0)
    return {
        "ImagePositionPatient": numbers((lps @ [0, 0, level, 1])[:3]),
        "ImageOrientationPatient": numbers((lps[:3, :2] / spacing).T),
        "PixelSpacing": numbers(spacing[::-1]),
    }


def series_module(**changes):
    return {
        "PatientName": PATIENT_NAME,
        "PatientID": PATIENT_ID,
        "PatientBirthDate": "",
        "PatientSex": "O",
        "StudyInstanceUID": generate_uid(),
        "StudyDate": "20200101",
        "StudyTime": "120000",
        "StudyID": "1",
        "AccessionNumber": "",
        "SeriesInstanceUID": generate_uid(),
        "FrameOfReferenceUID": generate_uid(),
        "SeriesNumber": 2,
        "Modality": "CT",
        "Manufacturer": "Dental Imaging Co",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "SliceThickness": 1,
        **changes,
    }


def ct_slices(array, affine, levels=None, **changes):
    """One dataset for each of these slices of an int16 array, whose affine may be sheared."""
    shared = series_module(RescaleSlope=1, RescaleIntercept=0, SOPClassUID=CTImageStorage) | changes
    return [
        dataset(
            **shared, **plane_module(affine, level), **pixel_module(array[..., [level]]), SOPInstanceUID=generate_uid()
        )
        for level in (range(array.shape[2]) if levels is None else levels)
    ]


def save_series(folder, slices):
    """Files without an extension, whose names say nothing of their order."""
    order = np.random.default_rng(0).permutation(len(slices))
    return [save_dicom(folder / f"IM{number:04d}", ds) for number, ds in zip(order, slices, strict=True)]


def enhanced_ct(array, affine):
    plane = plane_module(affine)
    shared = dataset(
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=plane["ImageOrientationPatient"])],
        PixelMeasuresSequence=[dataset(PixelSpacing=plane["PixelSpacing"], SliceThickness=1)],
        PixelValueTransformationSequence=[dataset(RescaleSlope=1, RescaleIntercept=-1024, RescaleType="HU")],
    )
    positions = (plane_module(affine, level)["ImagePositionPatient"] for level in range(array.shape[2]))
    return dataset(
        **series_module(),
        **pixel_module((array + 1024).astype(np.int16)),
        SOPClassUID=EnhancedCTImageStorage,
        SOPInstanceUID=generate_uid(),
        NumberOfFrames=array.shape[2],
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[
            dataset(PlanePositionSequence=[dataset(ImagePositionPatient=position)]) for position in positions
        ],
    )


def rt_dose(dose_gy, affine, **changes):
    scaling = float(f"{dose_gy.max() / 60000:.6g}")
    elements = {
        **series_module(Modality="RTDOSE", SOPClassUID=RTDoseStorage, SOPInstanceUID=generate_uid()),
        **plane_module(affine),
        **pixel_module((dose_gy / scaling).round().astype(np.uint16)),
        "NumberOfFrames": dose_gy.shape[2],
        "GridFrameOffsetVector": numbers(np.arange(dose_gy.shape[2]) * affine[2, 2]),
        "DoseGridScaling": scaling,
        "DoseUnits": "GY",
        "DoseType": "PHYSICAL",
        "DoseSummationType": "PLAN",
    }
    return dataset(**elements | changes)


def spoiled(dataset, folder, change, shift=0):
    shutil.copytree(dataset, folder, dirs_exist_ok=True)
    affine = nibabel.load(dataset / "labelsTr/p2.nii").affine + np.eye(4, k=3) * shift
    save_nifti(folder / "labelsTr/p2.nii", change(array_of(dataset / "labelsTr/p2.nii")), affine)
    return folder
