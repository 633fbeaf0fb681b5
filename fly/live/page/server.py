"""A viser server that only its own page can talk to, and that reaches nothing outside."""

import contextlib
import errno
import functools
import http
import ipaddress
import socket
import threading
from collections.abc import AsyncIterator, Callable
from types import SimpleNamespace
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import rich
import viser
import websockets.asyncio.server

from fly.errors import InputError

# The page may use only what this server sends, and no other page may put it in a frame.
CONTENT_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'none'"
)
_starting = threading.Lock()


class Server(viser.ViserServer):
    """It serves on a socket that is bound already. With None it serves nobody, and only records.

    Viser by itself takes the next port if one is in use, and accepts a page of any origin. It has
    no argument for either, so its call of `websockets` is replaced while it starts.
    """

    def __init__(self, bound: socket.socket | None, host: str = "127.0.0.1") -> None:
        serve = websockets.asyncio.server.serve

        def guarded(handler: Callable, *_: Any, process_request: Callable, **options: Any) -> Any:
            if bound is None:
                return _serving_nobody()
            check = functools.partial(_answer, process_request, host)
            return serve(handler, sock=bound, process_request=check, **options)

        replaced = mock.patch.object(websockets.asyncio.server, "serve", guarded)
        with _starting, replaced, rich.get_console().capture():
            super().__init__(host, 0, "flyloop", verbose=False)
        self.gui.configure_theme(
            show_logo=False, show_share_button=False, brand_color=(190, 85, 20)
        )

    def request_share_url(self, verbose: bool = True) -> None:
        """Viser would open a tunnel to the internet."""


@contextlib.asynccontextmanager
async def _serving_nobody() -> AsyncIterator[Any]:
    yield SimpleNamespace(server=SimpleNamespace(sockets=()))


def bind(host: str, port: int) -> socket.socket:
    """A socket that listens at this address."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address[:2], family=family)  # type: ignore[arg-type]
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use. Choose another port=, or port=0 for any free one."
            ) from None
        raise InputError(f"Can't listen on host={host} port={port}: {error}.") from None


def is_local(bound: socket.socket) -> bool:
    return ipaddress.ip_address(bound.getsockname()[0]).is_loopback


def address_of(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _answer(usual: Callable, host: str, connection: Any, request: Any) -> Any:
    """Refuse a request that another site makes, or else give viser's answer to it."""
    asked, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
    ours = len(asked) == 1 and _is_our_name(asked[0], host)
    if not ours or {*origins} - {f"{scheme}://{asked[0]}" for scheme in ("http", "https")}:
        refusal = "flyloop answers only its own page, at the address that it printed.\n"
        return connection.respond(http.HTTPStatus.FORBIDDEN, refusal)
    if (response := usual(connection, request)) is not None:
        response.headers["Content-Security-Policy"] = CONTENT_POLICY
    return response


def _is_our_name(asked: str, host: str) -> bool:
    """Whether a Host header names this machine. Another site can point its own name here.

    The port may be any, because an SSH tunnel can change it.
    """
    try:
        name = urlsplit(f"//{asked}").hostname or ""
        if name not in ("localhost", host.lower(), socket.gethostname().lower()):
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
