"""Who may talk to the server. It shows patients' images, so other users and other sites must get nothing."""

import secrets

from flask import Flask, Response, abort, redirect, request
from werkzeug.wrappers import Response as BaseResponse

HOST = "127.0.0.1"

_HOST_NAMES = (HOST, "localhost")


class Guard:
    """Lets through only requests to this machine's own name, from the page itself, with the token.

    Args:
        script_permit: what the Content-Security-Policy says of the page's one script.
    """

    def __init__(self, app: Flask, script_permit: str) -> None:
        self.token = secrets.token_urlsafe(24)
        # Other users can read a browser's command line, so it gets a ticket that works once, and not the token.
        self.ticket = secrets.token_urlsafe(24)
        self._unused = {self.ticket}
        self._headers = {
            "Content-Security-Policy": f"default-src 'none'; script-src {script_permit}; style-src 'unsafe-inline'; "
            "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
            "Cache-Control": "no-store",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }
        app.before_request(self._admit)
        app.after_request(self._seal)

    def _admit(self) -> BaseResponse | None:
        # A site can point a name of its own at this machine. The port is free, for those who come through a tunnel.
        host = request.headers.get("Host", "")
        if host.rsplit(":", 1)[0] not in _HOST_NAMES:
            abort(403, f"This server answers only as {HOST}.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "This server answers only its own page.")
        if request.args.get("ticket") in self._unused:
            self._unused.clear()
            return redirect(f"/?token={self.token}")
        if not secrets.compare_digest(request.args.get("token", "").encode(), self.token.encode()):
            abort(403, "Open the whole address that mastiseg review printed, with its token.")
        return None

    def _seal(self, response: Response) -> Response:
        response.headers.update(self._headers)
        return response
