"""Running the review's server, for this machine only."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from waitress.server import TcpWSGIServer

from ...core.errors import InputError, OutputError
from ...pipeline.store.cases import Store, is_results_folder
from .guards import HOST
from .open_cases import OpenCases
from .routes import MAX_REQUEST_BYTES, create_app

_MAX_ANSWER_BYTES = 1 << 28
"""Waitress would spill a larger answer, and so a patient's images, into a temporary file."""


@dataclass(frozen=True)
class ReviewServer:
    waitress: TcpWSGIServer
    address: str
    """With the token."""
    first_address: str
    """Leads to ``address`` once."""


@contextmanager
def review_server(folder: Path, port: int = 0) -> Iterator[ReviewServer]:
    """A server that is listening, and answers once ``waitress.run`` is called. Port 0 is any free one."""
    if not is_results_folder(folder):
        raise InputError(f"{folder} holds no cases; give a folder that mastiseg segment has written")
    cases = OpenCases(Store(folder))
    app, guard = create_app(cases)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(cases.store.private / "review.lock", blocking=False))
        except Timeout:
            raise OutputError(f"{folder} is already open in another mastiseg review; use that, or stop it") from None
        server = TcpWSGIServer(
            app,
            host=HOST,
            port=port,
            threads=8,
            max_request_body_size=MAX_REQUEST_BYTES,
            outbuf_overflow=_MAX_ANSWER_BYTES,
        )
        stack.callback(server.close)
        stack.enter_context(ThreadPoolExecutor(1)).submit(cases.prepare)
        root = f"http://{HOST}:{server.getsockname()[1]}/"
        yield ReviewServer(server, f"{root}?token={guard.token}", f"{root}?ticket={guard.ticket}")
