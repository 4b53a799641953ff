"""NIfTI, NRRD and MetaImage, in the forms that break other tools."""

import gzip
import itertools

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK

from helpers import array_of, mean_dice, motion, save_nifti, segment_once
from mastiseg import InputError, read_scan
from mastiseg.core.geometry import canonical

ORDERS = [
    np.column_stack([order, signs])
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]
SMALL = np.arange(5 * 6 * 7, dtype=np.int16).reshape(5, 6, 7)
OBLIQUE = motion((10, -20, 5), (4, -30, 12)) @ np.diag([0.5, 0.7, 2, 1])


def test_all_48_storage_orders_give_the_same_canonical_scan(tmp_path):
    for order in ORDERS:
        nibabel.save(nibabel.Nifti1Image(SMALL, OBLIQUE).as_reoriented(order), tmp_path / "scan.nii.gz")
        scan = read_scan(tmp_path / "scan.nii.gz").canonical()
        assert (scan.voxels == SMALL).all()
        np.testing.assert_allclose(scan.grid.affine, OBLIQUE, atol=1e-4)


@pytest.mark.parametrize("order", ORDERS[3::7])
def test_storage_order_does_not_change_the_mask(tmp_path, head, segmenter, result, order):
    stored = nibabel.Nifti1Image(head[0].voxels, head[0].grid.affine).as_reoriented(order)
    nibabel.save(stored, tmp_path / "scan.nii")
    other = segmenter(tmp_path / "scan.nii")
    assert other.mask.shape == stored.shape
    np.testing.assert_allclose(other.affine, stored.affine)
    assert mean_dice(canonical(other.mask, other.labels.grid)[0], result.mask) > 0.995


def only_qform(image):
    image.set_qform(image.affine, 1)
    image.set_sform(None, 0)
    return image


def scaled(image):
    image = nibabel.Nifti1Image(image.get_fdata(), image.affine)
    image.set_data_dtype(np.uint16)
    return image


def in_metres(image):
    image = nibabel.Nifti1Image(image.dataobj, np.diag([1e-3, 1e-3, 1e-3, 1]) @ image.affine)
    image.header.set_xyzt_units("meter")
    return image


def skewed(image):
    skew = np.eye(4)
    skew[0, 1] = 0.002
    return nibabel.Nifti1Image(image.dataobj, skew @ image.affine)


FORMS = {
    "qform only": only_qform,
    "slope and intercept": scaled,
    "float": lambda image: nibabel.Nifti1Image(image.get_fdata(dtype=np.float32), image.affine),
    "fourth axis": lambda image: nibabel.Nifti1Image(image.dataobj[..., None], image.affine),
    "metres": in_metres,
    "skewed cosines": skewed,
    "big-endian": lambda image: nibabel.Nifti1Image(image.dataobj, image.affine, image.header.as_byteswapped(">")),
    "NIfTI-2": lambda image: nibabel.Nifti2Image(image.dataobj, image.affine),
}


@pytest.mark.parametrize("form", FORMS)
def test_nifti_forms_give_the_same_mask_which_opens_in_itk(tmp_path, head, result, form):
    nibabel.save(FORMS[form](nibabel.Nifti1Image(head[0].voxels, head[0].grid.affine)), tmp_path / "a.nii")
    assert segment_once(tmp_path / "a.nii", "--output", tmp_path, "--no-measure") == 0
    path = tmp_path / "a/a_seg.nii.gz"
    assert array_of(path).dtype == np.uint8
    assert mean_dice(array_of(path), result.mask) > 0.985
    np.testing.assert_allclose(nibabel.load(path).affine, nibabel.load(tmp_path / "a.nii").affine, atol=1e-5)
    corner_lps = SimpleITK.ReadImage(path).TransformIndexToPhysicalPoint((100, 100, 100))
    np.testing.assert_allclose(np.multiply(corner_lps, [-1, -1, 1]), head[0].grid.to_patient([100] * 3), atol=0.3)


def test_nifti_without_a_form_is_refused(tmp_path):
    nibabel.save(nibabel.Nifti1Image(SMALL, None), tmp_path / "a.nii")
    with pytest.raises(InputError, match=r"a\.nii.*left and right cannot be known"):
        read_scan(tmp_path / "a.nii")


@pytest.mark.parametrize("signs", [(-1, 1, 1), (-1, -1, 1)])
def test_nifti_whose_forms_disagree_is_refused(tmp_path, signs):
    image = nibabel.Nifti1Image(SMALL, np.eye(4))
    image.set_qform(np.diag([*signs, 1]), 1)
    image.set_sform(np.eye(4), 1)
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(InputError, match="disagree on left and right"):
        read_scan(tmp_path / "a.nii")


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.mha", "a.mhd", "Größe 頭.nii.gz"])
@pytest.mark.parametrize("compress", [False, True])
def test_files_written_by_itk(tmp_path, name, compress):
    image = SimpleITK.ReadImage(save_nifti(tmp_path / "source.nii", SMALL, OBLIQUE))
    SimpleITK.WriteImage(image, tmp_path / name, compress)
    for path in (tmp_path / name, (tmp_path / name).with_name(name.upper())):
        (tmp_path / name).rename(path)
        scan = read_scan(path)
        assert (scan.voxels == SMALL).all()
        np.testing.assert_allclose(scan.grid.affine, OBLIQUE, atol=1e-4)


def test_nrrd_in_ras_and_without_a_space(tmp_path):
    header = {"space": "RAS", "space directions": OBLIQUE[:3, :3].T, "space origin": OBLIQUE[:3, 3]}
    nrrd.write(str(tmp_path / "ras.nrrd"), SMALL, header)
    np.testing.assert_allclose(read_scan(tmp_path / "ras.nrrd").grid.affine, OBLIQUE)
    nrrd.write(str(tmp_path / "bare.nrrd"), SMALL, {"spacings": [1, 1, 1]})
    with pytest.raises(InputError, match="left and right cannot be known"):
        read_scan(tmp_path / "bare.nrrd")


def claiming(path, size):
    """A tiny file whose header claims a cube of this size."""
    sizes, directions = f"{size} {size} {size}", "(.1,0,0) (0,.1,0) (0,0,.1)"
    if path.suffix == ".nrrd":
        path.write_text(
            f"NRRD0004\ntype: short\ndimension: 3\nspace: LPS\nsizes: {sizes}\n"
            f"space directions: {directions}\nendian: little\nencoding: raw\n\nxx"
        )
    elif path.suffix == ".mha":
        path.write_text(
            f"NDims = 3\nTransformMatrix = 1 0 0 0 1 0 0 0 1\nElementSpacing = .1 .1 .1\nDimSize = {sizes}\n"
            "ElementType = MET_SHORT\nElementDataFile = LOCAL\nxx"
        )
    else:
        header = nibabel.Nifti1Header()
        header.set_data_shape((size,) * 3)
        header.set_sform(np.diag([0.1, 0.1, 0.1, 1]), 1)
        content = header.binaryblock + bytes(100)
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
@pytest.mark.parametrize(("size", "message"), [(1000, "claims more voxels"), (20_000, "the limit is")])
def test_headers_that_claim_too_much_are_refused(tmp_path, name, size, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_scan(claiming(tmp_path / name, size))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
def test_truncated_and_foreign_files_are_refused(tmp_path, name):
    noise = np.random.default_rng(0).integers(0, 999, (20, 20, 20), dtype=np.int16)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(noise), tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    for content in (whole[: len(whole) * 3 // 4], b"not an image", b""):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=name):
            read_scan(tmp_path / name)


@pytest.mark.parametrize(("shape", "message"), [((9, 9), "2D"), ((9, 9, 1), "2D"), ((9, 9, 9, 2), "4 dimensions")])
def test_what_is_not_one_volume_is_refused(tmp_path, shape, message):
    with pytest.raises(InputError, match=message):
        read_scan(save_nifti(tmp_path / "a.nii", np.zeros(shape, np.int16), np.eye(4)))


def test_a_vox_offset_of_zero(tmp_path):
    content = bytearray(save_nifti(tmp_path / "a.nii", SMALL, OBLIQUE).read_bytes())
    content[108:112] = bytes(4)
    (tmp_path / "a.nii").write_bytes(content)
    assert np.array_equal(read_scan(tmp_path / "a.nii").voxels, SMALL)


@pytest.mark.parametrize("encoding", ["bzip2", "gzip", "ascii"])
def test_nrrd_encodings(tmp_path, encoding):
    voxels = np.zeros((64, 64, 64) if encoding == "bzip2" else (5, 6, 7), ">i2")  # It packs better than Deflate can.
    voxels[1, 2, 3] = 7
    nrrd.write(str(tmp_path / "a.nrrd"), voxels, {"space": "RAS", "space directions": np.eye(3), "encoding": encoding})
    assert np.array_equal(read_scan(tmp_path / "a.nrrd").voxels, voxels)


def test_packed_voxels_are_not_unpacked_beyond_the_header(tmp_path):
    header = claiming(tmp_path / "a.nrrd", 4).read_bytes().replace(b"raw\n\nxx", b"gzip\n\n")
    (tmp_path / "a.nrrd").write_bytes(header + gzip.compress(bytes(1 << 20)))
    with pytest.raises(InputError, match="more voxels than its header claims"):
        read_scan(tmp_path / "a.nrrd")


@pytest.mark.parametrize("word", ["true", "TRUE", "1"])
def test_metaimage_spellings_of_true(tmp_path, word):
    voxels = np.zeros((20, 21, 22), np.int16)
    voxels[1, 2, 3] = 7
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(voxels.T), path := tmp_path / "a.mha", True)
    path.write_bytes(path.read_bytes().replace(b"CompressedData = True", f"CompressedData = {word}".encode()))
    assert np.array_equal(read_scan(path).voxels, voxels)
