"""The real MONAI Label server, over HTTP. It needs MONAI Label's own environment: ``make test-label``."""

import json
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import SimpleITK

from helpers import ROOT, array_of, mean_dice, motion, save_nifti
from mastiseg import read_labels, read_scan
from mastiseg.core.files import BUNDLE_NAME, sha256

pytest.importorskip("monailabel")
requests = pytest.importorskip("requests")
multipart = pytest.importorskip("requests_toolbelt.multipart")


@pytest.fixture(scope="module")
def server(tmp_path_factory, head):
    folder = tmp_path_factory.mktemp("label")
    noisy = head[0].voxels + np.random.default_rng(0).normal(0, 150, head[0].grid.shape).astype(np.int16)
    for name, voxels in (("clean", head[0].voxels), ("noisy", noisy), ("blank", head[0].voxels * 0)):
        save_nifti(folder / f"studies/{name}.nii.gz", voxels, head[0].grid.affine)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mastiseg", "label", "studies", "--port", str(port)]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    url = f"http://127.0.0.1:{port}"
    try:
        for _ in range(240):
            assert process.poll() is None, (folder / "log").read_text()
            try:
                requests.get(f"{url}/info/", timeout=30)
                break
            except requests.ConnectionError:
                time.sleep(0.5)
        yield url
    finally:
        process.kill()


def infer(server, folder, *, image="", upload=None, **params):
    files = {"params": (None, json.dumps(params))} | ({"file": (upload.name, upload.read_bytes())} if upload else {})
    response = requests.post(f"{server}/infer/{BUNDLE_NAME}", params={"image": image}, files=files, timeout=120)
    assert response.ok, response.text
    facts, mask = multipart.decoder.MultipartDecoder.from_response(response).parts
    path = folder / mask.headers[b"Content-Disposition"].decode().split('filename="')[1].rstrip('"')
    path.write_bytes(mask.content)
    return path, json.loads(facts.text)


def test_it_names_the_muscles_and_shuts_out_web_pages(server):
    response = requests.get(f"{server}/info/", headers={"Origin": "http://elsewhere.invalid"})
    assert response.json()["models"][BUNDLE_NAME]["labels"]["medial_pterygoid_left"] == 8
    assert requests.get(f"{server}/info/", headers={"Host": "elsewhere.invalid"}).status_code == 400
    assert "access-control-allow-origin" not in response.headers


def test_a_nifti_in_the_store(server, tmp_path, default_result):
    path, facts = infer(server, tmp_path, image="clean")
    assert mean_dice(array_of(path), default_result.mask) >= 0.99
    assert (facts["weights"], facts["checks"]["outcome"]) == ("shipped", "passed")


def test_a_refusal_gives_its_cause(server):
    response = requests.post(f"{server}/infer/{BUNDLE_NAME}", params={"image": "blank"})
    assert not response.ok
    assert "it is blank" in response.text


@pytest.mark.parametrize(
    ("name", "degrees"), [("heads/imagesTs/chus_082", 0), ("heads/imagesTs/chus_082", 15), ("cbct/dental_surgery", 0)]
)
def test_an_nrrd_upload_as_slicer_sends_it(server, tmp_path, data, default_segmenter, name, degrees):
    scan = read_scan(data / f"{name}.nii.gz")
    nifti = save_nifti(tmp_path / "a.nii", scan.voxels, motion([degrees] * 3) @ scan.grid.affine)
    SimpleITK.WriteImage(SimpleITK.ReadImage(nifti), tmp_path / "a.nrrd")
    path, _ = infer(server, tmp_path, upload=tmp_path / "a.nrrd", result_extension=".nrrd", result_dtype="uint8")
    labels, expected = read_labels(path), default_segmenter(nifti)
    assert labels.grid.matches(expected.labels.grid)
    assert mean_dice(labels.values, expected.mask) >= 0.99
    assert SimpleITK.ReadImage(path).GetMetaData("Segment0_Color") == "0.8353 0.3686 0.0000"


def test_the_least_certain_scan_comes_next(server):
    assert requests.post(f"{server}/activelearning/least_certain", json={}).json()["id"] == "noisy"


def test_submit_train_and_be_served_the_new_model(server, tmp_path, head, default_result):
    shipped = sha256(ROOT / "models/model.pt")
    # The user has trimmed the masseters' lower ends, and Slicer has numbered them left first.
    corrected = np.array([0, 2, 1, 0, 0, 0, 0, 0, 0], np.uint8)[default_result.mask]
    corrected[:, :, :72] = 0
    label = save_nifti(tmp_path / "label.nii.gz", corrected, head[0].grid.affine)
    segments = [{"name": "masseter_left", "idx": 1}, {"name": "masseter_right", "idx": 2}]
    files = {"params": (None, json.dumps({"label_info": segments})), "label": (label.name, label.read_bytes())}
    assert requests.put(f"{server}/datastore/label", params={"image": "clean", "tag": "final"}, files=files).ok
    assert requests.post(f"{server}/train/{BUNDLE_NAME}", json={"max_epochs": 1, "epoch_length": 60}).ok
    for _ in range(600):
        if (task := requests.get(f"{server}/train/").json())["status"] in ("DONE", "ERROR"):
            break
        time.sleep(0.5)
    assert task["status"] == "DONE", task

    path, facts = infer(server, tmp_path, image="clean")
    lower_ends = [np.isin(mask[:, :, :70], (1, 2)).sum() for mask in (array_of(path), default_result.mask)]
    assert facts["weights"] == "run_0001"
    assert lower_ends[0] < 0.95 * lower_ends[1]
    assert mean_dice(array_of(path), default_result.mask, range(3, 9)) > 0.9
    assert (
        mean_dice(array_of(infer(server, tmp_path, image="clean", weights="shipped")[0]), default_result.mask) >= 0.99
    )
    assert sha256(ROOT / "models/model.pt") == shipped
