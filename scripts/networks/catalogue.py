"""The networks that a weights file may name: ours, and those of ``monai.networks.nets``."""

import inspect
from importlib import import_module
from typing import Any

from torch import nn

from ..core.errors import SettingError
from .landmark_net import LandmarkNet
from .rsu import RSUNet
from .unet_pair import UNetPair

OWN_NETWORKS: dict[str, type[nn.Module]] = {"RSUNet": RSUNet, "UNetPair": UNetPair, "LandmarkNet": LandmarkNet}

_FETCHING = ("pretrain", "download", "_path", "_url", "filename")
"""Parts of the names of arguments with which some of MONAI's networks load other files as they are built."""


def network_class(name: str) -> type[nn.Module]:
    found = OWN_NETWORKS.get(name) or getattr(import_module("monai.networks.nets"), name, None)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise SettingError(f"the network {name!r} is neither mastiseg's nor a class in monai.networks.nets")
    return found


def build_network(name: str, arguments: dict[str, Any]) -> nn.Module:
    """A network with fresh weights. It fetches and reads nothing, whatever its arguments ask for."""
    kind = network_class(name)
    fetching = [key for key in inspect.signature(kind).parameters if any(word in key for word in _FETCHING)]
    if others := [key for key in fetching if key != "pretrained"]:
        raise SettingError(f"the network {name!r} can load other files through {others[0]}, so it is not built")
    return kind(**arguments | dict.fromkeys(fetching, False))
