"""Listing the cases of a dataset: a Decathlon or nnU-Net folder, or a datalist."""

from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError, SettingError
from ...core.files import AVERAGE_HEAD, AVERAGE_LABELS, MODELS
from .from_json import read_json
from .names import case_name, visible_children

Record = dict[str, Any]
"""``image`` and ``label`` paths, and optionally ``patient``, ``label_names``, ``landmarks`` and ``validation``."""

AVERAGE_LANDMARKS = MODELS / "average_head_landmarks.mrk.json"
AVERAGE_CASE: Record = {"image": AVERAGE_HEAD, "label": AVERAGE_LABELS, "landmarks": AVERAGE_LANDMARKS}

_FOLDERS = {"training": "Tr", "test": "Ts"}


def find_cases(source: str | Path | None, section: str = "training") -> list[Record]:
    """The labelled cases in the ``training`` or ``test`` part of a folder or a datalist file."""
    if not source:
        raise SettingError("dataset_dir must name a dataset")
    source = Path(str(source)).expanduser().resolve()
    if not source.exists():
        raise InputError(f"{source}: there is no such dataset")
    if section not in _FOLDERS:
        raise SettingError(f"section must be training or test, not {section!r}")
    listing = source / "dataset.json" if source.is_dir() else source
    description = read_json(listing) if listing.exists() else {}
    if isinstance(description, list):
        description = {section: description}
    if not isinstance(description, dict):
        raise InputError(f"{listing}: it must hold a list of cases, or an object with such a list")
    entries = description.get(section) or _pair_folders(listing.parent, _FOLDERS[section])
    records = [_record(entry, listing) for entry in entries]
    if section == "training":
        records += [{**_record(entry, listing), "validation": True} for entry in description.get("validation", [])]
    if not records:
        tag = _FOLDERS[section]
        raise InputError(f"{source}: no cases; it needs a '{section}' list, or images{tag} and labels{tag} folders")
    names = _label_names(description.get("labels") or {})
    return [{"label_names": names, **record} for record in records] if names else records


def split_cases(records: list[Record], hold_out: Any = (), seed: int = 0) -> dict[str, list[Record]]:
    """Divide cases into ``training`` and ``validation``, keeping each patient's scans together.

    ``hold_out`` is a share of the patients, or names of cases.
    """
    patients = [str(record.get("patient", name_of(record))).strip() for record in records]
    held = {patient for patient, record in zip(patients, records, strict=True) if record.get("validation")}
    if isinstance(hold_out, int | float) and 0 <= hold_out < 1:
        everyone = sorted(set(patients))
        held |= set(np.random.default_rng(seed).permutation(everyone)[: int(np.ceil(hold_out * len(everyone)))])
    else:
        wanted = hold_out if isinstance(hold_out, list | tuple) else str(hold_out).split(",")
        patient_of = dict(zip(map(name_of, records), patients, strict=True))
        if unknown := [str(name) for name in wanted if str(name) not in patient_of]:
            raise SettingError(f"hold_out names cases that the dataset does not have: {', '.join(unknown)}")
        held |= {patient_of[str(name)] for name in wanted}
    parts: dict[str, list[Record]] = {"training": [], "validation": []}
    for patient, record in zip(patients, records, strict=True):
        parts["validation" if patient in held else "training"].append(record)
    if not parts["training"]:
        raise SettingError("every patient is held out, so none is left to train on")
    return parts


def name_of(record: Record) -> str:
    """A case's name: its image's, without nnU-Net's channel number."""
    return case_name(Path(record["image"])).removesuffix("_0000")


def _record(entry: Any, listing: Path) -> Record:
    if isinstance(entry, str) and "images" in entry:  # The Decathlon lists its test cases without labels.
        entry = {"image": entry, "label": "labels".join(entry.rsplit("images", 1))}
    if not isinstance(entry, dict) or not all(isinstance(entry.get(key), str) for key in ("image", "label")):
        raise InputError(f"{listing}: every case needs an 'image' and a 'label' path, but one is {entry!r}")
    paths = {key: str(listing.parent / entry[key].strip().replace("\\", "/")) for key in ("image", "label")}
    usual = (listing.parent / "landmarks" / f"{name_of(paths)}{end}" for end in (".mrk.json", ".json"))
    if landmarks := entry.get("landmarks") or next((path for path in usual if path.is_file()), None):
        paths["landmarks"] = str(listing.parent / str(landmarks).strip().replace("\\", "/"))
    return paths | {key: entry[key] for key in ("patient", "label_names") if entry.get(key) is not None}


def _pair_folders(root: Path, tag: str) -> list[Record]:
    images, labels = root / f"images{tag}", root / f"labels{tag}"
    if not (images.is_dir() and labels.is_dir()):
        return []
    label_of = {case_name(path): str(path) for path in visible_children(labels)}
    records = [{"image": str(path)} for path in visible_children(images)]
    if lonely := [record["image"] for record in records if name_of(record) not in label_of]:
        raise InputError(f"these images have no label of the same name in {labels}: {', '.join(lonely)}")
    return [{**record, "label": label_of[name_of(record)]} for record in records]


def _label_names(labels: dict[str, Any]) -> dict[str, str]:
    """Names by value. The Decathlon writes them that way round, and nnU-Net the other."""
    return {
        (key if key.isdigit() else str(value)): (str(value) if key.isdigit() else key)
        for key, value in labels.items()
        if key.isdigit() or str(value).isdigit()
    }
