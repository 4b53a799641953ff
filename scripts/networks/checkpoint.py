"""Reading and writing ``model.pt``: a bare state dict that describes its own networks."""

import pickle
from pathlib import Path

import torch

from ..core.errors import SettingError, WeightsError
from ..core.files import SHIPPED_WEIGHTS, atomic
from ..core.structures import MUSCLES
from .description import Description
from .migration import from_format_1
from .model import FORMAT_VERSION, MuscleModel

WEIGHTS_NAME = "model.pt"


def weights_file(path: str | Path | None) -> Path:
    """The weights file that a path means: itself, the one in a run folder or, for None, the shipped one."""
    file = SHIPPED_WEIGHTS if path is None else Path(str(path)).expanduser()
    file = file / WEIGHTS_NAME if file.is_dir() else file
    if not file.is_file():
        raise WeightsError(f"{file}: there is no such weights file")
    return file


def load_model(weights: str | Path | None = None) -> MuscleModel:
    """The model in a weights file or a run folder, on the CPU and in eval mode."""
    file = weights_file(weights)
    try:
        state = torch.load(file, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, IndexError) as error:
        raise WeightsError(f"{file}: it is damaged or is not a PyTorch weights file") from error
    if not isinstance(state, dict) or not isinstance(state.get("format_version"), torch.Tensor):
        raise WeightsError(f"{file}: it does not hold mastiseg weights; give a run's {WEIGHTS_NAME}")
    if state["format_version"] > FORMAT_VERSION:
        raise WeightsError(f"{file}: it was made by a newer mastiseg; upgrade to use it")
    try:
        state = from_format_1(state) if state["format_version"] == 1 else state
        about = Description.from_json(state["description"].numpy().tobytes())
        if unknown := set(about.structures) - {muscle.name for muscle in MUSCLES}:
            raise SettingError(f"it outlines {min(unknown)!r}, which this mastiseg does not know")
        model = MuscleModel(about)
        model.load_state_dict(state | {"description": model.description})
    except SettingError as error:
        raise WeightsError(f"{file}: {error}") from error
    except (KeyError, IndexError, RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise WeightsError(f"{file}: its tensors do not fit the network that it describes ({error})") from error
    if not torch.stack([tensor.sum(dtype=torch.float32) for tensor in state.values()]).isfinite().all():
        raise WeightsError(f"{file}: it holds NaN or infinite weights; the training diverged")
    return model.eval()


def save_model(model: MuscleModel, path: Path) -> None:
    """Write a weights file. Kernels are stored in half precision, which halves its size."""
    state = {
        name: (tensor.half() if tensor.ndim == 5 else tensor).cpu().contiguous()
        for name, tensor in model.state_dict().items()
    }
    with atomic(path) as partial, partial.open("wb") as stream:
        torch.save(state, stream)
