"""Setting up the app's folder and starting MONAI Label's own server, for this machine only."""

import runpy
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from ...core.errors import MastisegError, OutputError
from ...io.write.to_text import write_text

HOST = "127.0.0.1"

_MAIN = "from mastiseg.interfaces.label.app import MuscleApp\n"


def serve(studies: Path, app: Path, port: int) -> None:
    """Serve the scans in ``studies`` until interrupted. ``app`` keeps the logs and the fine-tuned models."""
    if find_spec("monailabel") is None:
        raise MastisegError(
            "MONAI Label needs an environment of its own; in a clone of mastiseg, run: make label STUDIES=folder"
        )
    if app.resolve().is_relative_to(studies.resolve()):
        raise OutputError(f"the app's folder {app} must lie outside {studies}, or its files would be taken for scans")
    main = app / "main.py"
    if main.exists() and "mastiseg.label" not in main.read_text("utf-8"):
        raise OutputError(f"{app} holds another MONAI Label app; choose another folder")
    write_text(main, _MAIN)
    # By default the server would let any web page that is open on this machine read the scans.
    settings = import_module("monailabel.config").settings
    settings.MONAI_LABEL_CORS_ORIGINS = [f"http://{HOST}:{port}"]
    settings.MONAI_LABEL_AUTO_UPDATE_SCORING = False
    # A page could still get round that by pointing a name of its own at this machine.
    hosts = import_module("starlette.middleware.trustedhost").TrustedHostMiddleware
    import_module("monailabel.app").app.add_middleware(hosts, allowed_hosts=[HOST, "localhost"])
    where = ["--host", HOST, "--port", str(port), "--app", str(app), "--studies", str(studies.resolve())]
    sys.argv = ["monailabel", "start_server", *where]
    runpy.run_module("monailabel.main", run_name="__main__")
