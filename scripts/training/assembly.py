"""Putting the network that a recipe trains into a model that describes it."""

import json
from dataclasses import replace
from typing import Any

import torch
from monai.transforms import Compose, Randomizable, ScaleIntensityRanged
from torch import nn

from ..core.errors import SettingError
from ..core.options import as_flag
from ..core.structures import muscle_set
from ..networks.catalogue import OWN_NETWORKS, build_network, network_class
from ..networks.checkpoint import load_model
from ..networks.description import Part, Window
from ..networks.model import MuscleModel


def assemble_model(
    *,
    part: str,
    network: nn.Module,
    arguments: dict[str, Any],
    start: MuscleModel,
    finetune: bool,
    muscles: str,
    spacing_mm: float,
    calibrate: bool,
    patch_size: list[int],
    preprocessing: Compose,
    device: torch.device,
) -> MuscleModel:
    """The model ``start``, with one part to be trained and the others kept.

    Args:
        part: ``outliner``, ``finder`` or ``landmarker``.
        network: that part, with fresh weights, as made from ``arguments``.
        finetune: whether the part goes on from that of ``start`` instead.
        preprocessing: the training transforms, whose intensity window inference must repeat.
    """
    trained = _described(network, arguments, float(spacing_mm), _window_of(preprocessing), list(patch_size))
    about = start.about
    if part == "outliner":
        about = replace(
            about, structures=[muscle.name for muscle in muscle_set(muscles)], calibrate=as_flag("calibrate", calibrate)
        )
    if finetune:
        if part not in start.about.parts:
            raise SettingError(f"those weights have no {part} of their own; fine-tune the shipped weights")
        earlier = start.about.parts[part]
        _require_same_or_default(trained, earlier, part)
        network = start.get_submodule(part)
        if len(about.structures) != len(start.about.structures):
            network, earlier = _with_fewer_classes(network, earlier, len(about.structures) + 1)
        trained = replace(earlier, spacing_mm=trained.spacing_mm, window=trained.window)
    about = replace(about, **{part: trained})  # type: ignore[arg-type]
    model = MuscleModel(about, dict(start.named_children()) | {part: network})
    model.requires_grad_(False).get_submodule(part).requires_grad_(True)
    return model.to(device)


def _described(
    network: nn.Module, arguments: dict[str, Any], spacing_mm: float, window: Window, patch_size: list[int]
) -> Part:
    name = type(network).__name__
    if network_class(name) is not type(network):
        raise SettingError(f"network_def is another {name} than mastiseg's or MONAI's, so no weights file can name it")
    try:
        arguments = json.loads(json.dumps(arguments))
    except TypeError as error:
        raise SettingError(f"the arguments of network_def must be plain JSON, to be stored: {error}") from error
    if build_network(name, arguments).state_dict().keys() != network.state_dict().keys():
        raise SettingError("network_def cannot be built again from its arguments, so no weights file can name it")
    # MONAI's networks mostly normalise each patch by its own statistics, and so must run at the size that they know.
    return Part(name, arguments, spacing_mm, window, None if name in OWN_NETWORKS else patch_size)


def _window_of(preprocessing: Compose) -> Window:
    steps = preprocessing.flatten().transforms
    fixed = [
        s
        for s in steps
        if type(s).__module__.startswith("monai.transforms.intensity") and not isinstance(s, Randomizable)
    ]
    if len(fixed) != 1 or not isinstance(fixed[0], ScaleIntensityRanged):
        raise SettingError(
            "the one fixed change of intensities in train#preprocessing must be a ScaleIntensityRanged, "
            f"which inference repeats; it has {', '.join(type(step).__name__ for step in fixed) or 'none'}"
        )
    scaler: Any = fixed[0].scaler
    return Window(scaler.a_min, scaler.a_max, scaler.b_min, scaler.b_max, bool(scaler.clip))


def _require_same_or_default(wanted: Part, earlier: Part, part: str) -> None:
    """Fine-tuning keeps the weights' own network, so another one in the config would have no effect."""

    def shape(each: Part) -> tuple[str, dict[str, Any]]:
        return each.network, {**each.arguments, "out_channels": None}

    if shape(wanted) != shape(earlier) and shape(wanted) != shape(load_model().about.parts[part]):
        raise SettingError(
            f"network_def cannot be changed with finetune: those weights are of {earlier.network} {earlier.arguments}"
        )


def _with_fewer_classes(network: nn.Module, part: Part, classes: int) -> tuple[nn.Module, Part]:
    """One of our networks with only its first output channels."""
    have = part.arguments.get("out_channels", 0)
    if part.network not in OWN_NETWORKS or classes > have:
        raise SettingError(
            "these weights know other muscles; fine-tune them with the muscles that they were trained on"
        )
    part = replace(part, arguments=part.arguments | {"out_channels": classes})
    smaller = build_network(part.network, part.arguments)
    state = network.state_dict()
    for name, tensor in smaller.state_dict().items():
        if tensor.shape != state[name].shape:
            state[name] = state[name].unflatten(0, (-1, have))[:, :classes].flatten(0, 1)
    smaller.load_state_dict(state)
    return smaller, part
