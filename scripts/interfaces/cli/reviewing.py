"""The command that opens a cohort in the browser."""

import logging
import threading
import webbrowser
from pathlib import Path

from ...core.errors import SettingError
from .loading import loading

logger = logging.getLogger("mastiseg")


def review(folder: str, *, browser: bool = True, port: int = 0) -> None:
    """Look through, correct and sign off a folder's cases in the browser.

    Usage: mastiseg review DIR [--no-browser] [--port NUMBER]

    DIR is a folder that mastiseg segment has written. The address that is printed works on this machine only.

      --no-browser   only print the address
      --port NUMBER  in place of any free one
    """
    if not 0 <= port < 1 << 16:
        raise SettingError(f"--port must be from 1 to 65535, not {port}")
    with loading():
        from ..review.serving import review_server

    with review_server(Path(folder).expanduser(), port) as server:
        print(server.address, flush=True)
        logger.info("Each edit is kept as a draft at once. Stop with Ctrl+C.")
        if browser:  # Some ways of starting a browser return only when it is closed.
            threading.Thread(target=webbrowser.open, args=[server.first_address], daemon=True).start()
        server.waitress.run()
