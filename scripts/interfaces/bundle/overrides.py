"""Catching a mistyped override, which ``monai.bundle run`` would accept in silence."""

import inspect
import json
import re

from ...core.files import CONFIGS
from ...core.options import require_known

_MONAI_IDS = {"_meta_", "initialize", "finalize", "finalize_ops", "tracking_uri", "experiment_name", "run_name"}


def require_known_settings(config: str) -> None:
    """Refuse a top-level id of the running config that the named one lacks and that nothing refers to."""
    # MONAI hands a component nothing but its own arguments, so the whole config is taken from the caller.
    frame = inspect.currentframe()
    while frame and type(frame.f_locals.get("self")).__name__ != "ConfigParser":
        frame = frame.f_back
    if frame:
        running = frame.f_locals["self"].config
        referred = set(re.findall(r"[@%](\w+)", repr(running)))
        require_known(running.keys() - referred - _MONAI_IDS, json.loads((CONFIGS / config).read_bytes()))
