"""Serve the screen on loopback, to nobody but whoever has its token.

A browser sends a cookie to every port of a host. So the pages and the cookie are under a random
path, which another server on this machine never learns.
"""

import asyncio
import contextlib
import gc
import json
import logging
import os
import secrets
import signal
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import tornado.httpserver
import tornado.netutil
import tornado.web
from markupsafe import Markup

from padgrade.errors import CourseError
from padgrade.execution.runtimes import Sandbox
from padgrade.formats.prose import markdown
from padgrade.lms.layouts import read_date
from padgrade.marks.deciding import Conflict
from padgrade.screen import actions, marking, returning, uploads, views
from padgrade.screen.state import SCREENS, Download, Request, Screen
from padlib.language import LANGUAGES, _, use_locale

HOST, PORT = "127.0.0.1", 8917
MAX_FORM = 4 * 2**20  # bytes, in any request but an upload
SCRIPTS = ("screen.js", "marking.js", "marking_live.js")


def _by_address(*handlers: Callable[[Request], Any]) -> dict[str, Callable[[Request], Any]]:
    """Return each function under its own name, with a hyphen for an underscore."""
    return {each.__name__.replace("_", "-"): each for each in handlers}


PAGES = _by_address(*views.PAGES, marking.marking)
PAGES |= {"todo": views.to_do, "return": returning.preview}
ACTIONS = _by_address(*actions.JOBS, *actions.DECISIONS, *marking.ACTIONS, *returning.DOWNLOADS)
ACTIONS |= _by_address(uploads.take, uploads.roster)
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; img-src data:; frame-src 'self'; frame-ancestors 'self'; "
    "form-action 'self'; base-uri 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guarded(tornado.web.RequestHandler):
    """Refuses a request for another host, from another origin, or without the token.

    Tornado itself refuses a change that lacks its own token against forgery.
    """

    def set_default_headers(self) -> None:
        for name, value in HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        host, token = self.request.host, self.settings["token"]
        in_address = self.get_query_argument("token", "")
        given = in_address or self.get_cookie("token") or ""
        if (
            host not in self.settings["hosts"]
            or self.request.headers.get("Origin", f"http://{host}") != f"http://{host}"
            or not secrets.compare_digest(given.encode(), token.encode())
        ):
            raise tornado.web.HTTPError(403)
        if in_address:
            self.set_cookie("token", token, **self.settings["xsrf_cookie_kwargs"])

    @property
    def language(self) -> str:
        """The one that was chosen on a page, or else the browser's."""
        chosen = self.get_query_argument("lang", "") or self.get_cookie("padgrade-lang")
        is_chinese = self.request.headers.get("Accept-Language", "").startswith("zh")
        return chosen if chosen and chosen in LANGUAGES else LANGUAGES[is_chinese]

    def write_error(self, status_code: int, **_options: Any) -> None:
        with use_locale(self.language):
            words = {
                403: _("Open the whole address that padgrade open printed in your terminal."),
                404: _("There is no such page."),
            }.get(status_code, _("That failed, and your terminal says why."))
            if self.request.method == "GET":
                self.finish(SCREENS.get_template("refused.html").render(words=words))
            else:
                self.finish({"error": words})


class Entrance(Guarded):
    """The address that is printed."""

    def get(self) -> None:
        self.redirect(f"{self.settings['base']}?token={self.settings['token']}")


class Elsewhere(Guarded):
    """Any other address."""

    def prepare(self) -> None:
        super().prepare()
        raise tornado.web.HTTPError(404)


class Pages(Guarded):
    """Shows the pages, and carries out the actions. Each works in a thread, so none waits."""

    async def get(self, path: str) -> None:
        if path in SCRIPTS:
            self.set_header("Content-Type", "text/javascript; charset=utf-8")
            self.write(SCREENS.get_template(path).render())
            return
        if self.get_query_argument("lang", ""):
            self.set_cookie("padgrade-lang", self.language, expires_days=365)
        fields = {
            key: self.get_query_argument(key, strip=False) for key in self.request.query_arguments
        }
        await self._answer(PAGES.get(path or "term"), path or "term", fields)

    async def post(self, path: str) -> None:
        try:
            fields = {key: str(value) for key, value in json.loads(self.request.body).items()}
        except (ValueError, AttributeError):
            raise tornado.web.HTTPError(400) from None
        await self._answer(ACTIONS.get(path), path, fields)

    async def _answer(
        self, work: Callable[[Request], Any] | None, path: str, fields: dict[str, str]
    ) -> None:
        if work is None:
            raise tornado.web.HTTPError(404)
        request = Request(self.settings["screen"], path, fields, self.xsrf_token.decode())
        with use_locale(self.language):
            try:
                answer = await asyncio.to_thread(work, request)
            except (CourseError, OSError) as error:
                self.set_status(409 if isinstance(error, Conflict) else 400)
                answer = {"error": request.screen.plain(error)}
                if self.request.method == "GET":
                    answer = await asyncio.to_thread(views.error_page, request, answer["error"])
        if isinstance(answer, Download):
            self.set_header("Content-Type", "application/octet-stream")
            self.set_header(
                "Content-Disposition", f"attachment; filename*=UTF-8''{quote(answer.name)}"
            )
            answer = answer.data
        if isinstance(answer, str):
            answer = answer.encode(errors="replace")
        self.write({} if answer is None else answer)


@tornado.web.stream_request_body
class Upload(Guarded):
    """Takes one dropped file, straight to the disk."""

    file: IO[bytes] | None = None
    failure = ""

    def prepare(self) -> None:
        super().prepare()
        self.request.connection.set_max_body_size(uploads.MAX_UPLOAD)  # type: ignore[union-attr]
        drop, name = (self.get_query_argument(key, strip=False) for key in ("drop", "path"))
        with self._noting_failure():
            self.path = uploads.place_for(self.settings["screen"], drop, name)
            self.file = self.path.open("wb", buffering=0)

    def data_received(self, chunk: bytes) -> None:
        if self.file and not self.failure:
            with self._noting_failure():
                self.file.write(chunk)

    def put(self) -> None:
        self.on_connection_close()
        if self.file and not self.failure:
            with self._noting_failure():  # its age says which attempt or sheet is the later
                saved = float(self.get_query_argument("saved"))
                os.utime(self.path, (saved, saved))
        self.set_status(400 if self.failure else 200)
        self.write({"error": self.failure})

    def on_connection_close(self) -> None:
        if self.file:
            self.file.close()

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, OverflowError) as error:
            with use_locale(self.language):
                self.failure = self.settings["screen"].plain(error)


def application(screen: Screen, port: int, token: str) -> tornado.web.Application:
    """Return the screen as a web application that answers only on this port."""
    base = f"/{secrets.token_hex(6)}/"
    return tornado.web.Application(
        [("/", Entrance), (f"{base}upload", Upload), (rf"{base}([\w.-]*)", Pages)],
        default_handler_class=Elsewhere,
        xsrf_cookies=True,
        xsrf_cookie_kwargs={"path": base, "httponly": True, "samesite": "Lax"},
        log_function=lambda _handler: None,
        screen=screen,
        token=token,
        base=base,
        hosts={f"{host}:{port}".removesuffix(":80") for host in (HOST, "localhost")},
    )


def serve(
    root: Path,
    sandbox: Sandbox | None,
    jobs: int,
    port: int | None,
    open_browser: bool,
    say: Callable[[str], object],
    while_ready: Callable[[], contextlib.AbstractContextManager[None]],
) -> None:
    """Serve a course until the process is interrupted."""
    logging.getLogger("tornado.general").setLevel(logging.ERROR)  # it would log each refusal
    with tempfile.TemporaryDirectory(prefix="padgrade-") as scratch:
        screen, token = Screen(root, sandbox, jobs, Path(scratch)), secrets.token_hex(24)
        gc.freeze()  # so that no collection walks the libraries
        sockets = _listen(port)
        port = sockets[0].getsockname()[1]
        address = f"http://{HOST}:{port}/?token={token}"

        async def run() -> None:
            server = tornado.httpserver.HTTPServer(
                application(screen, port, token), max_body_size=MAX_FORM, chunk_size=2**20
            )
            server.add_sockets(sockets)
            loop, ended = asyncio.get_running_loop(), asyncio.Event()

            def end(number: int, _frame: object) -> None:
                signal.signal(number, signal.default_int_handler)  # so that a second one is final
                loop.call_soon_threadsafe(ended.set)

            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, end)
            say(f"The screen for {screen.root} is at this address. Keep it to yourself.")
            say(f"  {address}")
            say("Each decision is saved as it is made. To stop, press Ctrl-C.")
            threading.Thread(target=_warm_up, daemon=True).start()
            if open_browser:
                _open_in_browser(address, Path(scratch))
            await ended.wait()
            server.stop()
            await server.close_all_connections()

        with contextlib.suppress(KeyboardInterrupt), screen.running(), while_ready():
            asyncio.run(run())


def _listen(port: int | None) -> list[socket.socket]:
    """Prefer the same port each time, since the browser keeps unsent marks by port."""
    try:
        return tornado.netutil.bind_sockets(PORT if port is None else port, HOST)
    except OSError as error:
        if port is None:
            return _listen(0)
        raise CourseError(
            f"Port {port} cannot be used: {error.strerror}. Give another, or leave --port out."
        ) from None


def _warm_up() -> None:
    """Use once, while the browser starts, what would otherwise hold up some first page."""
    for name in SCREENS.list_templates():
        SCREENS.get_template(name)
    markdown("$x$")
    read_date("1 March 2027, 12:00")


def _open_in_browser(address: str, scratch: Path) -> None:
    """Go by way of a private file, since anyone on the machine can read a command's arguments."""
    page = scratch / "open.html"
    page.write_text(Markup('<meta http-equiv="refresh" content="0;url={}">').format(address))
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
