"""The outliner as TorchScript or ONNX, and the bundle as the model zoo's zip."""

import json
import zipfile
from pathlib import Path

import torch

from ...core.errors import MastisegError, OutputError, SettingError
from ...core.extras import require
from ...core.files import BUNDLE_NAME, BUNDLE_ROOT, CONFIGS, atomic
from ...networks.checkpoint import load_model

_ZIPPED = ("LICENSE", "configs/*", "docs/**/*", "models/*", "scripts/**/*")


def export_network(path: Path, weights: str | Path | None = None) -> None:
    """Write a ``.ts`` or ``.onnx`` file that maps ``image`` (scaled to -1..1) to the logits ``pred``."""
    if path.suffix not in (".ts", ".onnx"):
        raise SettingError(f"the file must end in .ts or .onnx, not {path.name!r}")
    if path.exists():
        raise OutputError(f"{path} exists already")
    network = load_model(weights)
    with atomic(path) as partial:
        if path.suffix == ".ts":
            torch.jit.script(network).save(str(partial))
            return
        require("onnx", "onnx", "onnx")
        axes = {0: "batch", 2: "x", 3: "y", 4: "z"}
        torch.onnx.export(
            network,
            (torch.zeros(1, 1, 34, 34, 34),),  # Odd at every level, so that the trace holds the crops.
            partial,
            input_names=["image"],
            output_names=["pred"],
            dynamic_axes={"image": axes, "pred": axes},
            dynamo=False,
        )


def _is_source(file: Path) -> bool:
    return file.is_file() and "__pycache__" not in file.parts


def write_zoo_zip(folder: Path) -> Path:
    """Write ``<name>_v<version>.zip``, whose one top folder is the bundle."""
    if not (BUNDLE_ROOT / "scripts").is_dir():
        raise MastisegError("the zip is made from a clone of the repository, not from an installed wheel")
    version = json.loads((CONFIGS / "metadata.json").read_bytes())["version"]
    path = folder / f"{BUNDLE_NAME}_v{version}.zip"
    files = sorted(file for pattern in _ZIPPED for file in BUNDLE_ROOT.glob(pattern) if _is_source(file))
    with atomic(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, Path(BUNDLE_NAME, file.relative_to(BUNDLE_ROOT)))
    return path
