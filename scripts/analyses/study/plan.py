"""The JSON file that describes a study."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import InputError, SettingError, naming
from ...core.options import require_known
from ...io.read.from_json import read_json

_KEYS = ("reference", "methods", "observers", "doses", "cases", "seconds")
_MODALITIES = ("CT", "CBCT")


@dataclass(frozen=True)
class Plan:
    reference: Path
    methods: dict[str, Path]
    observers: dict[str, Path]
    doses: Path | None
    patients: dict[str, str]
    """The patient of each case that is not a patient of its own."""
    modalities: dict[str, str]
    seconds: dict[str, dict[str, float]]
    """For each method, its time for each case."""

    def patient(self, case: str) -> str:
        return self.patients.get(case, case)


def read_plan(path: Path) -> Plan:
    """Read a study file. Its folders are relative to it."""
    content = read_json(path)
    with naming(path):
        try:
            return _plan(content, path.parent)
        except SettingError as error:
            raise InputError(str(error)) from error


def _plan(content: Any, root: Path) -> Plan:
    def table(value: Any, what: str) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise InputError(f"{what} must be an object in braces, not {value!r}")
        return value

    def folder(value: Any, what: str) -> Path:
        if not isinstance(value, str):
            raise InputError(f"{what} must be the path of a folder, not {value!r}")
        return root / value.strip().replace("\\", "/")

    require_known(table(content, "the study"), _KEYS)
    methods, observers = (
        {name: folder(value, name) for name, value in table(content.get(key) or {}, key).items()}
        for key in ("methods", "observers")
    )
    if not methods or not (content.get("reference") or observers):
        raise InputError("a study needs 'methods', and a 'reference' or 'observers'")
    cases = {name: table(facts, name) for name, facts in table(content.get("cases") or {}, "cases").items()}
    require_known((key for facts in cases.values() for key in facts), ("patient", "modality"))
    modalities = {
        name: str(facts["modality"]).strip().upper() for name, facts in cases.items() if facts.get("modality")
    }
    if odd := set(modalities.values()) - set(_MODALITIES):
        raise InputError(f"a modality must be CT or CBCT, not {min(odd)!r}")
    seconds = {name: table(times, name) for name, times in table(content.get("seconds") or {}, "seconds").items()}
    require_known(seconds, methods)
    given = (time for times in seconds.values() for time in times.values())
    if odd_times := [time for time in given if type(time) not in (int, float) or not time >= 0]:
        raise InputError(f"seconds must be numbers, not {odd_times[0]!r}")
    return Plan(
        reference=folder(content["reference"], "reference")
        if content.get("reference")
        else next(iter(observers.values())),
        methods=methods,
        observers=observers,
        doses=folder(content["doses"], "doses") if content.get("doses") else None,
        patients={name: patient for name, facts in cases.items() if (patient := _patient(facts.get("patient")))},
        modalities=modalities,
        seconds=seconds,
    )


def _patient(value: Any) -> str:
    """A patient's name. It is empty for null or a blank, which leave the case a patient of its own."""
    if value is not None and type(value) not in (str, int):
        raise InputError(f"a patient must be a name or a whole number, not {value!r}")
    return "" if value is None else str(value).strip()
