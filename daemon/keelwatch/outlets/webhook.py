"""A POST of JSON for every change, in order, and for the status."""

import logging
from typing import Final
from urllib.parse import unquote

import urllib3
from msgspec.json import encode

from keelwatch.config.links import is_url
from keelwatch.config.outlets import WebhookOutlet
from keelwatch.errors import KeelwatchError
from keelwatch.links.secrets import bearer, read_secret, tls
from keelwatch.messages import Alarm
from keelwatch.outlets.board import Board, Report
from keelwatch.outlets.outlet import Outlet, Timer
from keelwatch.transport.protocol import Notice

TIMEOUT: Final = 15.0
MAX_REPLY: Final = 1 << 16
REJECTED: Final = (400, 413, 422)
"""The receiver dislikes this very message. To insist would hold up all those behind it."""

log = logging.getLogger(__name__)


class Webhook(Outlet):
    journalled = True

    def __init__(self, settings: WebhookOutlet, board: Board) -> None:
        self.board = board
        url = _parse(settings)
        self._target = url.request_uri
        self._headers = {"Content-Type": "application/json", "User-Agent": "keelwatch"}
        if url.auth:
            login = unquote(url.auth)
            self._headers |= urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8")
        self._headers |= bearer(settings.token_file)
        secure = {"ssl_context": tls(settings.ca_file)} if url.scheme == "https" else {}
        # The pool knows nothing of the path, which may be secret, so no error can repeat it.
        self._pool = urllib3.connection_from_url(
            f"{url.scheme}://{url.netloc}", timeout=TIMEOUT, retries=False, **secure
        )
        self._said: object = None
        self._timer = Timer(settings.every)

    def show(self) -> None:
        # The worst priority changes only with an alarm, which is sent anyway, or with silence.
        gist = self.board.state, self.board.status is None and self.board.worst
        if gist != self._said or self._timer.due:
            self._post(self.board.report(), "the status")
            self._said = gist
            self._timer.restart()

    def deliver(self, event: Alarm | Notice) -> None:
        if isinstance(event, Alarm):
            self._post(event, f"alarm {event.seq}", key=f"{event.epoch}-{event.seq}")
        else:
            self._post(event, "a notice")

    def close(self) -> None:
        self._pool.close()

    def _post(self, message: Report | Alarm | Notice, what: str, key: str = "") -> None:
        headers = self._headers | ({"Idempotency-Key": key} if key else {})
        try:
            reply = self._pool.urlopen(
                "POST",
                self._target,
                encode(message),
                headers,
                redirect=False,
                preload_content=False,
            )
            if len(reply.read(MAX_REPLY, decode_content=False)) == MAX_REPLY:
                reply.close()
            reply.release_conn()
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(f"{self._pool.host}: {_cause(error)}") from None
        if reply.status in REJECTED:
            log.error("%s rejected %s with HTTP %d; going on", self._pool.host, what, reply.status)
        elif not 200 <= reply.status < 300:
            raise ConnectionError(f"{self._pool.host} answered HTTP {reply.status}")


def _parse(settings: WebhookOutlet) -> urllib3.util.Url:
    text = settings.url or read_secret(settings.url_file or "").strip()
    try:
        if is_url(text, ("http", "https")):
            return urllib3.util.parse_url(text)
    except ValueError:
        pass
    raise KeelwatchError(f"{settings.url_file or 'url'}: must be like https://HOST/PATH")


def _cause(error: BaseException) -> str:
    """The system's own words. A library's may quote the peer, which may quote the request."""
    cause = next(
        (each for each in (error.__cause__, *error.args) if isinstance(each, OSError)), None
    )
    return (cause.strerror or str(cause)) if cause else type(error).__name__
