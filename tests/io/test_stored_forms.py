"""One volume, stored in DICOM's many valid forms, always reads the same."""

import copy
import zipfile

import numpy as np
import pytest
from pydicom.dataelem import DataElement
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from dicom_forms import ENCODERS, PLAIN, encoded
from helpers import ct_slices, enhanced_ct, save_dicom, save_series
from mastiseg import InputError, read_scan
from mastiseg.core.geometry import Grid, canonical


def tissue(rng, shape):
    """HU from -1000 to 2000 that vary smoothly, with more air than anything else."""
    field = gaussian_filter(rng.normal(size=shape), 1.2)
    return (3000 * (field / field.max()).clip(0) - 1000).round().astype(np.int16)


def stored_values(rng, hu):
    """The pixels for some HU, and the elements that say how to read them."""
    signed, bits, slope = rng.random() < 0.5, int(rng.choice([13, 14, 16])), float(rng.choice([1, 0.5]))
    intercept = 0 if signed else -1024
    values = ((hu - intercept) / slope).astype(np.int64)
    elements = {"RescaleSlope": slope, "RescaleIntercept": intercept, "BitsStored": bits, "HighBit": bits - 1}
    if rng.random() < 0.3:
        values = (-1 if signed else 2**bits - 1) - values
        elements["PhotometricInterpretation"] = "MONOCHROME1"
    if rng.random() < 0.5:  # The unused bits may hold anything.
        values = values % 2**bits + (rng.integers(0, 2 ** (16 - bits), values.shape) << bits)
    return values.astype(np.int16 if signed else np.uint16), elements


def files_of(rng, hu, affine):
    values, elements = stored_values(rng, hu)
    if rng.random() < 0.3:
        ds = enhanced_ct(hu, affine)
        rescale = ds.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence[0]
        rescale.update({name: elements.pop(name) for name in ("RescaleSlope", "RescaleIntercept")})
        order = rng.permutation(hu.shape[2])
        ds.PerFrameFunctionalGroupsSequence = [ds.PerFrameFunctionalGroupsSequence[index] for index in order]
        ds.update(
            elements
            | {"PixelData": values[..., order].T.tobytes(), "PixelRepresentation": int(values.dtype.kind == "i")}
        )
        return [ds]
    slices = ct_slices(values, affine, Modality=str(rng.choice(["CT", "CT", "OT", "CR", "IO", "DX"])))
    count = len(slices)
    numbering = [np.arange(count), np.arange(count)[::-1], rng.permutation(count), np.zeros(count)][rng.integers(4)]
    rotation = int(rng.choice([1, 4, 5, count]))
    for level, ds in enumerate(slices):
        ds.update(elements | {"InstanceNumber": int(numbering[level]) + 1, "AcquisitionNumber": level // rotation + 1})
    return slices + [slices[index] for index in rng.integers(0, count, rng.integers(3))]


@pytest.mark.parametrize("seed", range(80))
def test_random_valid_forms(tmp_path, seed):
    rng = np.random.default_rng(seed)
    hu, affine = tissue(rng, rng.integers([20, 20, 5], [30, 30, 20])), np.eye(4)
    affine[:3, :3] = Rotation.random(random_state=seed).as_matrix() * rng.uniform(0.2, 3, 3) * rng.choice([-1, 1], 3)
    affine[:3, 3] = rng.uniform(-500, 500, 3)
    syntax = [*PLAIN, *ENCODERS][rng.integers(len(PLAIN) + len(ENCODERS))]
    options = {"preamble": rng.random() < 0.7, "fragments": int(rng.integers(1, 4))}
    contents = [encoded(ds, syntax, **options) for ds in files_of(rng, hu, affine)]
    names = [
        f"{rng.choice(['a', 'b/c'])}/{number}{rng.choice(['', '.dcm', '.IMA'])}"
        for number in rng.permutation(len(contents))
    ]
    with zipfile.ZipFile(path := tmp_path / "scan.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in zip(names, contents, strict=True):
            archive.writestr(name, content)
    if rng.random() < 0.5:
        zipfile.ZipFile(path).extractall(path := tmp_path / "scan")
    scan = read_scan(path).canonical()
    voxels, grid = canonical(hu, Grid(hu.shape, affine))
    assert np.array_equal(scan.intensities(), voxels)
    np.testing.assert_allclose(scan.grid.corners_mm(), grid.corners_mm(), atol=1e-3)
    assert not scan.gaps


HU = tissue(np.random.default_rng(0), (24, 24, 30))
AXIAL = np.diag([-1.0, -1, 2, 1])


@pytest.mark.parametrize(("value", "limit"), [(3000, None), (0, None), (2500, 3000)])
def test_declared_padding_becomes_air_but_tissue_of_its_value_stays(tmp_path, value, limit):
    outside = np.hypot(*(np.indices((24, 24)) - 11.5)) > 11
    voxels = np.where(HU == 0, 1, HU)
    voxels[outside], voxels[12, 12] = limit or value, value
    slices = ct_slices(voxels, AXIAL)
    for ds in slices:
        ds.add_new("PixelPaddingValue", "SS", value)
        ds.add_new("PixelPaddingRangeLimit", "SS", limit)
    save_series(tmp_path, slices)
    assert np.array_equal(read_scan(tmp_path).voxels, np.where(outside[..., None], -1000, voxels))


def test_padding_at_the_lowest_value_does_not_change_the_sign(tmp_path):
    voxels = np.pad(HU + 1100, ((2, 2), (0, 0), (0, 0)), constant_values=-32768)
    save_series(tmp_path, ct_slices(voxels, AXIAL))
    assert np.array_equal(read_scan(tmp_path).voxels, voxels)


def test_monochrome1_whose_air_is_dark_already_is_left_so(tmp_path):
    slices = ct_slices(HU, AXIAL)
    for ds in slices:
        ds.PhotometricInterpretation = "MONOCHROME1"
    save_series(tmp_path, slices)
    assert np.array_equal(read_scan(tmp_path).voxels, HU)


@pytest.mark.parametrize("told_by", ["AcquisitionNumber", "InstanceNumber", "AcquisitionTime", "repeated numbers"])
@pytest.mark.parametrize("second", [range(30), range(29, -1, -1), range(8, 22)])
def test_a_second_pass_is_never_interleaved(tmp_path, told_by, second):
    slices = ct_slices(HU, AXIAL)
    for level in second:
        slices.append(again := copy.deepcopy(slices[level]))
        again.PixelData = np.roll(HU[..., level], 5).T.tobytes()
        again.ImagePositionPatient[2] += 0.8
    for place, ds in enumerate(slices):
        marks = {
            "AcquisitionNumber": 1 + (place >= 30),
            "InstanceNumber": place + 1,
            "AcquisitionTime": f"12{place:02}00",
        }
        level = round(ds.ImagePositionPatient[2] / 2)
        ds.update({told_by: marks[told_by]} if told_by in marks else {"InstanceNumber": level + 1})
    save_series(tmp_path, slices)
    scan = read_scan(tmp_path)
    assert np.array_equal(scan.voxels, HU)
    np.testing.assert_allclose(scan.grid.affine, AXIAL)


def test_rounded_positions_do_not_hide_a_missing_stretch(tmp_path):
    slices = ct_slices(HU, AXIAL, [*range(12), *range(15, 30)])
    for ds in slices:
        ds.ImagePositionPatient[2] = round(ds.ImagePositionPatient[2] / 8 + 0.02, 1)
    save_series(tmp_path, slices)
    scan = read_scan(tmp_path)
    assert np.array_equal(scan.voxels[..., 15:], HU[..., 15:])
    assert [gap.span_mm for gap in scan.gaps] == [(2.8, 3.8)]


@pytest.mark.parametrize("syntax", ENCODERS)
def test_a_compressed_slice_that_is_cut_short_is_a_gap(tmp_path, syntax):
    for level, ds in enumerate(ct_slices(HU, AXIAL)):
        (tmp_path / str(level)).write_bytes(encoded(ds, syntax)[: -60 if level == 7 else None])
    assert [gap.description for gap in read_scan(tmp_path).gaps] == ["the slice at 14.0 mm is broken"]


def one_file(voxels, affine):
    ds = ct_slices(voxels, affine, [0], SliceThickness=np.linalg.norm(affine[:3, 2]))[0]
    ds.NumberOfFrames, ds["PixelData"] = voxels.shape[2], DataElement("PixelData", "OW", voxels.T.tobytes())
    return ds


@pytest.mark.parametrize("step", [2, -2])
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_one_file_with_one_position_is_read_upright(tmp_path, head, step, order):
    field = head[0].crop(np.s_[20:-20:2, 60::2, 50:140:2])
    box = (slice(None), slice(None), slice(None, None, step // 2))
    voxels = field.voxels.transpose(order)
    grid = Grid(voxels.shape, field.grid.affine[:, [*order, 3]]).crop(box)
    scan = read_scan(save_dicom(tmp_path / "a.dcm", one_file(voxels[box], grid.affine))).canonical()
    assert np.array_equal(scan.voxels, field.voxels)
    assert scan.grid.matches(field.grid)


def test_sagittal_frames_with_one_position_need_axes(tmp_path):
    path = save_dicom(tmp_path / "a.dcm", one_file(HU, np.eye(4)[:, [1, 2, 0, 3]]))
    with pytest.raises(InputError, match=r"left and right cannot be known.*--axes"):
        read_scan(path)
    assert read_scan(path, axes="ASL").grid.letters == "ASL"
