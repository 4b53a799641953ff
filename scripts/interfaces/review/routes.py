"""The server's routes. A case is asked for by its name, and no route takes a path."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from flask import Flask, Response, jsonify, request
from jinja2 import FileSystemLoader
from werkzeug.exceptions import HTTPException

from ...core.errors import MastisegError, SettingError
from ...core.geometry import Box
from ...pipeline.step5_report.pages import TEMPLATE_FOLDER, TEMPLATES
from ...pipeline.step5_report.viewer.inlining import inlined
from ...pipeline.step5_report.viewer.packing import describe
from ...pipeline.store.cases import ConflictError
from ...pipeline.store.record import Outcome
from . import signing
from .answers import figures_of, listed, patch_of, state_of
from .edits import MUSCLE_NAMED, RADIUS_LIMITS_MM, edit_from_json, require_among
from .guards import Guard
from .open_cases import OpenCases
from .sitting import Sitting
from .unsaved import base_of

MAX_REQUEST_BYTES = 1 << 20
MAX_NOTE_LETTERS = 2000

_PAGE = Path(__file__).with_name("page")
_MOVED_ON = "it was changed in another tab or by another command, so your last action was not applied"
_WHOLE: Box = (slice(None),) * 3


def create_app(cases: OpenCases) -> tuple[Flask, Guard]:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    guard = Guard(app, inlined(_PAGE / "review.js").permit)
    templates = TEMPLATES.overlay(loader=FileSystemLoader([_PAGE, TEMPLATE_FOLDER]))

    @app.get("/")
    def page() -> bytes:
        facts = {"entry": _PAGE / "review.js", "radius_limits_mm": RADIUS_LIMITS_MM, "max_note": MAX_NOTE_LETTERS}
        html = templates.get_template("review.html").render(folder=cases.store.path.resolve().name, **facts)
        return html.encode(errors="replace")

    @app.get("/cases")
    def case_list() -> Response:
        working = {name for name, unsaved in cases.drafts().items() if unsaved.holds_work}
        return jsonify([listed(entry, unsaved=entry.name in working) for entry in cases.entries()])

    @app.get("/stamp")
    def stamp() -> Response:
        return jsonify(cases.stamp(request.args["case"]))

    @app.get("/case")
    def case() -> Response:
        with cases.sitting(request.args["case"], look_at_files=True) as sitting:
            about = describe(sitting.view, sitting.saved.result)
            return jsonify(about=about, patch=patch_of(sitting, _WHOLE), state=state_of(sitting))

    @app.get("/voxels")
    def voxels() -> Response:
        with cases.sitting(request.args["case"]) as sitting:
            if request.args["view"] != sitting.view_name:
                raise ConflictError("it was changed while it was being opened; open it again")
            return Response(sitting.view.codes.tobytes("F"), mimetype="application/octet-stream")

    @app.get("/figures")
    def figures() -> Response:
        require_among(request.args["muscle"], MUSCLE_NAMED)
        with cases.sitting(request.args["case"]) as sitting:
            return jsonify(figures_of(sitting, MUSCLE_NAMED[request.args["muscle"]]))

    @app.post(f"/<any({', '.join(_CHANGES)}):action>")
    def change(action: str) -> Response:
        body = request.get_json()
        seconds = body.get("seconds", 0) if isinstance(body, dict) else None
        if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
            raise SettingError("a change is a JSON object, whose seconds are a number")
        with cases.sitting(request.args["case"], look_at_files=action in ("save", "revert")) as sitting:
            if body.get("stamp") != sitting.stamp:
                raise ConflictError(_MOVED_ON)
            sitting.unsaved = replace(sitting.unsaved, seconds=sitting.unsaved.seconds + seconds)
            box = _CHANGES[action](sitting, body)
            return jsonify(state=state_of(sitting), patch=box and patch_of(sitting, box))

    for kind in (MastisegError, OSError, HTTPException):
        app.register_error_handler(kind, _refusal)
    return app, guard


def _refusal(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return Response(error.description, error.code, mimetype="text/plain")
    status = 409 if isinstance(error, ConflictError) else 400 if isinstance(error, SettingError) else 422
    return Response(str(error).encode(errors="replace"), status, mimetype="text/plain")


def _note(sitting: Sitting, body: dict[str, Any]) -> None:
    require_among(body.get("key"), ("", *MUSCLE_NAMED))
    if not isinstance(text := body.get("text"), str) or len(text) > MAX_NOTE_LETTERS:
        raise SettingError(f"a note is text of at most {MAX_NOTE_LETTERS} letters")
    sitting.note(body["key"], text)


def _save(sitting: Sitting, body: dict[str, Any]) -> None:
    require_among(body.get("outcome"), (*get_args(Outcome), None))
    signing.save(sitting, body.get("outcome"))


def _discard(sitting: Sitting, body: dict[str, Any]) -> Box:
    sitting.start_afresh(sitting.record, sitting.saved)
    return _WHOLE


def _revert(sitting: Sitting, body: dict[str, Any]) -> Box:
    signing.revert(sitting)
    return _WHOLE


_CHANGES: dict[str, Callable[[Sitting, dict[str, Any]], Box | None]] = {
    "edit": lambda sitting, body: sitting.edit(edit_from_json(body.get("edit"))),
    "undo": lambda sitting, body: sitting.undo(),
    "redo": lambda sitting, body: sitting.redo(),
    "keep": lambda sitting, body: sitting.keep(base=base_of(sitting.record)),
    "note": _note,
    "save": _save,
    "discard": _discard,
    "revert": _revert,
}
