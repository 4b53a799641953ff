"""Reading and writing ``model.pt``: a bare state dict that describes its own network."""

import pickle
from pathlib import Path

import torch

from ..core.errors import WeightsError
from ..core.files import SHIPPED_WEIGHTS, atomic
from ..core.structures import MUSCLE_SETS
from .model import ARCHITECTURES, FORMAT_VERSION, MuscleNet

WEIGHTS_NAME = "model.pt"


def weights_file(path: str | Path | None) -> Path:
    """The weights file that a path means: itself, the one in a run folder or, for None, the shipped one."""
    file = SHIPPED_WEIGHTS if path is None else Path(str(path)).expanduser()
    file = file / WEIGHTS_NAME if file.is_dir() else file
    if not file.is_file():
        raise WeightsError(f"{file}: there is no such weights file")
    return file


def load_network(weights: str | Path | None = None) -> MuscleNet:
    """The network in a weights file or a run folder, on the CPU and in eval mode."""
    file = weights_file(weights)
    try:
        state = torch.load(file, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, IndexError) as error:
        raise WeightsError(f"{file}: it is damaged or is not a PyTorch weights file") from error
    if not isinstance(state, dict) or "format_version" not in state:
        raise WeightsError(f"{file}: it does not hold mastiseg weights; give a run's {WEIGHTS_NAME}")
    if state["format_version"] > FORMAT_VERSION:
        raise WeightsError(f"{file}: it was made by a newer mastiseg; upgrade to use it")
    try:
        network = MuscleNet(
            muscles={len(muscles) + 1: name for name, muscles in MUSCLE_SETS.items()}[int(state["classes"])],
            architecture=ARCHITECTURES[state["architecture"]],
            widths=state["widths"].tolist(),
            inner_widths=state["inner_widths"].tolist(),
        )
        network.load_state_dict(state)
    except (KeyError, IndexError, RuntimeError) as error:
        raise WeightsError(f"{file}: its tensors do not fit the network that it describes ({error})") from error
    if not torch.stack([tensor.sum(dtype=torch.float32) for tensor in state.values()]).isfinite().all():
        raise WeightsError(f"{file}: it holds NaN or infinite weights; the training diverged")
    return network.eval()


def save_network(network: MuscleNet, path: Path) -> None:
    """Write a weights file. Kernels are stored in half precision, which halves its size."""
    state = {
        name: (tensor.half() if tensor.ndim == 5 else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    with atomic(path) as partial, partial.open("wb") as stream:
        torch.save(state, stream)
