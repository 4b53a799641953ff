"""What the training config makes of the overrides with which MONAI Label's stock bundle app starts it."""

from pathlib import Path

from .running_config import running_parser

OWN_WEIGHTS_NAME = "own.pt"
"""Shorter than ``model.pt``, which makes it the weights file that MONAI Label offers first."""


def host_weights() -> str | None:
    """The weights that a host has asked to start from, by adding a CheckpointLoader to the handlers."""
    parser = running_parser()
    for index, handler in enumerate(parser["train#handlers"]):
        if isinstance(handler, dict) and str(handler.get("_target_")).endswith("CheckpointLoader"):
            return str(parser.get_parsed_content(f"train#handlers#{index}#load_path"))
    return None


def default_run_folder(bundle_root: str, hosted: bool) -> str:
    """A host never resumes, so each of its runs gets a new folder beside the bundle's models."""
    if not hosted:
        return "runs/train"
    finished = Path(bundle_root).glob("runs/run_[0-9][0-9][0-9][0-9]/model.pt")
    number = max((int(path.parent.name[4:]) for path in finished), default=0) + 1
    return str(Path(bundle_root, "runs", f"run_{number:04d}"))


def published_weights(bundle_root: str, hosted: bool) -> str | None:
    """Where a host looks for the result. The shipped ``model.pt`` is never written to."""
    return str(Path(bundle_root, "models", OWN_WEIGHTS_NAME)) if hosted else None
