"""Every output format, read back by software that is not ours."""

import shutil
import subprocess
from xml.etree import ElementTree

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK

from helpers import (
    PATIENT_ID,
    array_of,
    ct_slices,
    enhanced_ct,
    mean_dice,
    motion,
    regrid,
    save_dicom,
    save_series,
    segment_once,
)
from mastiseg import MUSCLES, read_labels, read_scan

ALL = "nifti,nrrd,rtstruct,seg,stl"


def tool(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


@pytest.fixture(scope="module", params=["axial", "coronal", "tilted", "enhanced"])
def case(request, tmp_path_factory, head):
    """A folder with the series ``ct`` and all its outputs in ``out/ct``."""
    folder, scan = tmp_path_factory.mktemp(request.param), head[0].crop(np.s_[:, :, ::2])
    voxels, affine = scan.voxels, scan.grid.affine
    if request.param == "coronal":
        scan = head[0].crop(np.s_[:, ::2, :])
        voxels, affine = scan.voxels.transpose(0, 2, 1), scan.grid.affine[:, [0, 2, 1, 3]]
    if request.param == "tilted":
        affine = motion((18, 0, 0), (-96, -118, -125))
        affine[:3, 2] = [0, 0, 2]
        voxels = regrid(head[0].voxels, head[0].grid.affine, voxels.shape, affine, fill=-1000)
    if request.param == "enhanced":
        save_dicom(folder / "ct/volume", enhanced_ct(voxels, affine))
    else:
        save_series(folder / "ct", ct_slices(voxels, affine))
    assert segment_once(folder / "ct", "--output", folder / "out", "--formats", ALL, "--no-measure") == 0
    return folder


def mask_of(case):
    image = nibabel.load(case / "out/ct/ct_seg.nii.gz")
    return np.asanyarray(image.dataobj), image.affine


def test_the_mask_lies_on_the_anatomy(case, head):
    mask, affine = mask_of(case)
    assert mean_dice(mask, regrid(head[1].values, head[1].grid.affine, mask.shape, affine, order=0)) > 0.85
    beside = case / "out/ct/ct_scan.nii.gz"
    assert beside.exists() == ("tilted" in case.name)
    if beside.exists():
        assert 30 < np.median(array_of(beside)[mask > 0]) < 90


@pytest.mark.parametrize("name", ["ct_rtstruct.dcm", "ct_seg.dcm", "ct.seg.nrrd"])
def test_our_own_round_trip(case, name):
    labels = read_labels(case / "out/ct" / name, scan=read_scan(case / "ct"))
    assert mean_dice(labels.values, mask_of(case)[0]) > (0.99 if "tilted" in case.name else 0.999)


@pytest.mark.parametrize("name", ["ct_rtstruct.dcm", "ct_seg.dcm"])
def test_dciodvfy_finds_no_error(case, name):
    report = subprocess.run([tool("dciodvfy"), case / "out/ct" / name], capture_output=True, text=True).stderr
    assert "RTStructureSet" in report or "Segmentation" in report
    assert [line for line in report.splitlines() if line.startswith("Error")] == []


def test_contours_lie_in_the_slices_that_they_name(case):
    rtstruct = pydicom.dcmread(case / "out/ct/ct_rtstruct.dcm")
    assert [roi.ROIName for roi in rtstruct.StructureSetROISequence][:3] == [
        *("Musc_Masseter_R", "Musc_Masseter_L", "Musc_Temporal_R")
    ]
    assert rtstruct.PatientID == PATIENT_ID
    sources = {ds.SOPInstanceUID: ds for ds in map(pydicom.dcmread, (case / "ct").iterdir())}
    for contour in rtstruct.ROIContourSequence[0].ContourSequence:
        reference = contour.ContourImageSequence[0]
        source = position = sources[reference.ReferencedSOPInstanceUID]
        if "enhanced" in case.name:
            frame = source.PerFrameFunctionalGroupsSequence[reference.ReferencedFrameNumber - 1]
            position = frame.PlanePositionSequence[0]
            source = source.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0]
        normal = np.cross(*np.reshape(source.ImageOrientationPatient, (2, 3)))
        assert np.abs((np.reshape(contour.ContourData, (-1, 3)) - position.ImagePositionPatient) @ normal).max() < 0.01


@pytest.mark.parametrize("case", ["axial"], indirect=True)
def test_plastimatch_reads_our_rtstruct(case):
    out = case / "out/ct"
    arguments = ["--input", out / "ct_rtstruct.dcm", "--referenced-ct", case / "ct", "--output-prefix", case / "pm"]
    subprocess.run([tool("plastimatch"), "convert", *arguments, "--prefix-format", "nii"], check=True)
    mask, affine = mask_of(case)
    theirs = np.zeros_like(mask)
    for muscle in MUSCLES:
        image = nibabel.load(case / f"pm/{muscle.tg263}.nii")
        theirs[regrid(np.asanyarray(image.dataobj), image.affine, mask.shape, affine, order=0) > 0] = muscle.value
    assert mean_dice(theirs, mask) > 0.99


def test_highdicom_reads_our_seg(case):
    seg = pytest.importorskip("highdicom").seg.segread(case / "out/ct/ct_seg.dcm")
    description = seg.get_segment_description(2)
    assert description.segmented_property_type.value == "79368004"
    assert description.segmented_property_type.SegmentedPropertyTypeModifierCodeSequence[0].CodeValue == "7771000"
    assert description.algorithm_type.value == "AUTOMATIC"
    mask, affine = mask_of(case)
    across, down = np.reshape(
        seg.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0][0x00200037].value, (2, 3)
    )
    hits = []
    for frame, groups in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        lps = np.argwhere(frame) @ [down, across] + groups.PlanePositionSequence[0].ImagePositionPatient
        indices = nibabel.affines.apply_affine(np.linalg.inv(affine), lps * [-1, -1, 1]).round().astype(int)
        hits += list(mask[tuple(indices.T)] == groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber)
    assert np.mean(hits) > 0.99
    assert len(hits) == pytest.approx(np.count_nonzero(mask), rel=0.01)


def test_meshes_are_watertight_and_keep_volume_and_place(case):
    trimesh = pytest.importorskip("trimesh")
    mask, affine = mask_of(case)
    for muscle in MUSCLES:
        mesh, indices = trimesh.load(case / f"out/ct/ct_{muscle.name}.stl"), np.argwhere(mask == muscle.value)
        assert mesh.is_volume
        assert mesh.volume == pytest.approx(len(indices) * abs(np.linalg.det(affine)), rel=0.02)
        centre = nibabel.affines.apply_affine(affine, indices.mean(axis=0)) * [-1, -1, 1]
        np.testing.assert_allclose(mesh.center_mass, centre, atol=0.7)


@pytest.mark.parametrize("case", ["coronal"], indirect=True)
def test_names_and_colours(case):
    out = case / "out/ct"
    ours, nifti = SimpleITK.ReadImage(out / "ct.seg.nrrd"), SimpleITK.ReadImage(out / "ct_seg.nii.gz")
    assert not SimpleITK.GetArrayFromImage(ours != nifti).any()
    assert [ours.GetMetaData(f"Segment1_{key}") for key in ("Name", "LabelValue")] == ["masseter_left", "2"]
    table = ElementTree.fromstring(nibabel.load(out / "ct_seg.nii.gz").header.extensions[0].content)
    assert {label.get("Key"): label.text for label in table.iter("Label")}["8"] == "medial_pterygoid_left"
    assert '1 213 94 0 1 1 1 "masseter_right"' in (out / "labels_itksnap.txt").read_text()
    assert "1 masseter_right 213 94 0 255" in (out / "labels_slicer.ctbl").read_text()
