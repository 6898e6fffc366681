"""The console's routes. The page keeps one request for `/api/situation` waiting at all times."""

import asyncio
import shutil
import tempfile
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta, Struct
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from keelwatch.console.black_box import BlackBox
from keelwatch.console.history import Change, Filter, as_csv, episode_of
from keelwatch.console.situation import situation
from keelwatch.console.watch import PAST, Watch
from keelwatch.errors import KeelwatchError
from keelwatch.messages import Alarm
from keelwatch.pages.page import Page
from keelwatch.pages.plots import Window
from keelwatch.transport.client import Client
from keelwatch.transport.protocol import MAX_REQUEST

_LONGEST_WAIT: Final = 1.0
_POINTS: Final = 1200
_ROWS: Final = 200


class _Stretch(Struct):
    span: Annotated[float, Meta(gt=0, le=PAST)] = 60


class _Order(Struct):
    action: Literal["ack", "shelve", "unshelve"]
    id: Annotated[str, Meta(max_length=512)]
    seconds: float = 0


class Console:
    def __init__(self, watch: Watch, client: Client, black_box: BlackBox) -> None:
        self._watch, self._client, self._black_box = watch, client, black_box
        self._html = Page(Path(__file__).with_name("assets") / "console.js").render("Keelwatch")
        self._news = asyncio.Event()

    def app(self, started: Callable[[], object]) -> Starlette:
        @asynccontextmanager
        async def lifespan(_: Starlette) -> AsyncIterator[None]:
            loop = asyncio.get_running_loop()

            def changed() -> None:
                with suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(self._announce)

            threading.Thread(target=self._watch.run, args=[changed], daemon=True).start()
            started()
            yield
            self._watch.stop()

        routes = [
            Route("/", self._page),
            Route("/api/situation", self._situation),
            Route("/api/plots", self._plots),
            Route("/api/history", self._history),
            Route("/api/history.csv", self._history_file),
            Route("/api/episode", self._episode),
            Route("/api/black-box.csv", self._download),
            Route("/api/black-box.zip", self._download),
            Route("/api/command", self._command, methods=["POST"]),
        ]
        handlers = dict.fromkeys((KeelwatchError, msgspec.DecodeError, OSError), _explain)
        return Starlette(
            routes=routes, exception_handlers=handlers, lifespan=lifespan, max_body_size=MAX_REQUEST
        )

    def _announce(self) -> None:
        self._news.set()
        self._news.clear()

    async def _page(self, _: Request) -> Response:
        return HTMLResponse(self._html)

    async def _situation(self, request: Request) -> Response:
        """Waits a moment for a version other than the one that the page has."""
        if request.query_params.get("after") == str(self._watch.version):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _LONGEST_WAIT)
        with self._watch.lock:
            return _json(situation(self._watch))

    def _plots(self, request: Request) -> Response:
        """Only those that the page has in sight."""
        span, wanted = _query(request, _Stretch).span, request.query_params.getlist
        with self._watch.lock:
            plots, spectra = self._watch.plots, self._watch.spectra
            window = Window(_POINTS, plots.now - span - 1)
            sensors, monitors = plots.sensors.keys(), plots.hops.keys()
            drawn = {
                "sensor": {it: plots.sensor(it, window) for it in sensors & wanted("sensor")},
                "monitor": {it: plots.monitor(it, window) for it in monitors & wanted("monitor")},
                "spectrum": {
                    it: spectra.drawn(it, plots.now) for it in sensors & wanted("spectrum")
                },
            }
            return _json({"now": plots.now} | drawn)

    def _history(self, request: Request) -> Response:
        found = self._filtered(request)
        return _json({"count": len(found), "alarms": found[: -_ROWS - 1 : -1]})

    def _history_file(self, request: Request) -> Response:
        name = {"Content-Disposition": 'attachment; filename="alarms.csv"'}
        return Response(as_csv(self._filtered(request)), headers=name, media_type="text/csv")

    def _episode(self, request: Request) -> Response:
        return _json({"changes": self._changes(request), "black_box": self._black_box.at_hand})

    async def _download(self, request: Request) -> Response:
        onset, folder = self._changes(request)[0], tempfile.mkdtemp(prefix="keelwatch-console-")
        output = Path(folder, f"alarm-{onset.seq}{Path(request.url.path).suffix}")
        try:
            await self._black_box.write(onset, output)
        except BaseException:
            shutil.rmtree(folder)
            raise
        clean_up = BackgroundTask(shutil.rmtree, folder)
        return FileResponse(output, filename=output.name, background=clean_up)

    async def _command(self, request: Request) -> Response:
        order = msgspec.json.decode(await request.body(), type=_Order)
        place = f"console at {request.client.host}" if request.client else "console"
        by = f"{request.user} ({place})" if request.user else place
        arguments = (order.id, order.seconds) if order.action == "shelve" else (order.id,)
        send = getattr(self._client, order.action)
        return _json(await asyncio.to_thread(send, *arguments, by=by))

    def _filtered(self, request: Request) -> list[Alarm]:
        with self._watch.lock:
            history = list(self._watch.history)
        return list(filter(_query(request, Filter), history))

    def _changes(self, request: Request) -> list[Alarm]:
        with self._watch.lock:
            history, status = list(self._watch.history), self._watch.status
        # An alarm can stand for longer than the history reaches, or be newer than its end.
        known = {(alarm.epoch, alarm.seq) for alarm in history}
        standing = status.alarms if status else []
        history += [alarm for alarm in standing if (alarm.epoch, alarm.seq) not in known]
        return episode_of(_query(request, Change), history)


def _query[T](request: Request, kind: type[T]) -> T:
    return msgspec.convert(dict(request.query_params), kind, strict=False)


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def _explain(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 400 if isinstance(error, msgspec.DecodeError) else 409)
