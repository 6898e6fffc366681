import json
import logging
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks.service.rig import until
from keelwatch.service import desk
from keelwatch.storage import journal
from tests.outlets.rig import HIGH, ODD
from tests.servers import free_port


class Receiver:
    def __init__(self):
        self.port, self.accepted, self.requests = free_port(), [], []
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.answers = []
        """For the next alarms, in place of 200."""

    @contextmanager
    def running(self):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(handler):
                body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
                code = self.answers.pop(0) if self.answers and body["type"] == "alarm" else 200
                self.requests.append((handler.path, handler.headers))
                if code == 200:
                    self.accepted.append(body)
                if code:
                    handler.send_response_only(code)
                    handler.send_header("Location", f"{self.url}/elsewhere")
                    handler.end_headers()

        with HTTPServer(("127.0.0.1", self.port), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            try:
                yield
            finally:
                server.shutdown()

    def of(self, kind, field):
        return [each[field] for each in self.accepted if each["type"] == kind]


@pytest.fixture
def receiver():
    return Receiver()


def test_every_change_arrives_in_order_through_outages_of_all_three(vessel, receiver):
    with vessel.outlet(webhook={"url": receiver.url}):
        until((vessel.folder / "mark").exists)
        vessel.fill(9)
        vessel.fill(1)
        receiver.answers = [500, None, 429, 307, 401]  # None hangs up.
        with receiver.running():
            until(lambda: receiver.of("alarm", "seq") == [1, 2])
        vessel.fill(-9)
    vessel.client.ack(HIGH)
    vessel.stop()
    with receiver.running(), vessel.outlet(webhook={"url": receiver.url}):
        until(lambda: receiver.of("status", "state")[-1] == "silent")
        vessel.start()
        until(lambda: receiver.of("alarm", "seq") == [1, 2, 3, 4])
        until(lambda: receiver.of("status", "state")[-1] != "silent")
    assert receiver.of("alarm", "id") == [HIGH, HIGH, ODD, HIGH]
    assert receiver.of("status", "state")[-1] == "silent", "it says so as it stops"
    assert {path for path, _ in receiver.requests} == {"/hook"}
    keys = [key for _, headers in receiver.requests if (key := headers["Idempotency-Key"])]
    assert keys[:6] == [f"{vessel.journal()[0].epoch}-1"] * 6


def test_a_new_outlet_is_told_what_stands_but_no_history(vessel, receiver):
    vessel.fill(9)
    with receiver.running(), vessel.outlet(webhook={"url": receiver.url}):
        [standing] = until(lambda: receiver.of("status", "alarms"))
        vessel.fill(1)
        assert until(lambda: receiver.of("alarm", "change")) == ["cleared"]
    assert [each["id"] for each in standing] == [HIGH]


def test_a_rejected_alarm_is_logged_and_holds_up_no_other(vessel, receiver, caplog):
    receiver.answers = [422]
    with receiver.running(), vessel.outlet(webhook={"url": receiver.url}):
        until(lambda: receiver.accepted)
        vessel.fill(9)
        vessel.fill(1)
        assert until(lambda: receiver.of("alarm", "seq")) == [2]
    assert "rejected alarm 1 with HTTP 422" in caplog.text


def test_alarms_beyond_the_journal_are_reported_missing(vessel, receiver, monkeypatch):
    monkeypatch.setattr(journal, "MAX_ALARMS", 3)
    monkeypatch.setattr(desk, "PAGE", 2)
    (vessel.folder / "mark").write_text("torn")
    for level in (9, -9, 9):
        vessel.fill(level)
    with receiver.running(), vessel.outlet(webhook={"url": receiver.url}):
        until(lambda: receiver.of("alarm", "seq") == [3, 4, 5])
    assert receiver.of("notice", "message") == ["alarms 1 to 2 are no longer in the journal"]


def test_a_secret_url_is_used_and_never_logged(vessel, receiver, caplog):
    caplog.set_level(logging.INFO)
    url = receiver.url.replace("//", "//pilot:hunter2@") + "/hunter2?key=hunter2"
    (vessel.folder / "url").write_text(url)
    with vessel.outlet(webhook={"url_file": str(vessel.folder / "url")}):
        until(lambda: "Connection refused" in caplog.text)
        receiver.answers = [None, 403]
        with receiver.running():
            vessel.fill(9)
            until(lambda: receiver.of("alarm", "seq"))
    path, headers = receiver.requests[0]
    assert path == "/hook/hunter2?key=hunter2"
    assert headers["Authorization"] == f"Basic {b64encode(b'pilot:hunter2').decode()}"
    assert "HTTP 403" in caplog.text
    assert "hunter2" not in caplog.text
