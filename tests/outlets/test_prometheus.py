import shutil
import socket
import subprocess
from contextlib import closing, suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.service.rig import until
from keelwatch.config.outlets import PrometheusOutlet
from keelwatch.outlets import prometheus
from keelwatch.outlets.board import Board
from tests.outlets.rig import HIGH, ODD
from tests.servers import free_port, http


def page(port):
    with suppress(OSError):
        return http(f"http://127.0.0.1:{port}/metrics").decode()
    return ""


def metric(port, name):
    families = text_string_to_metric_families(page(port))
    samples = (each for family in families for each in family.samples)
    return {s.labels.get("id"): s.value for s in samples if s.name == f"keelwatch_{name}"}


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_promtool_accepts_the_metrics_of_a_live_and_of_a_silent_service(vessel):
    port, pages = free_port(), []
    with vessel.outlet(prometheus={"port": port}):
        vessel.fill(9)
        vessel.fill(-9)
        until(lambda: metric(port, "alarm_active") == {HIGH: 0, ODD: 1})
        until(lambda: metric(port, "source_rows_total") == {None: 120})
        assert metric(port, "worst_priority") == {None: 2}
        pages.append(page(port))
        vessel.stop()
        until(lambda: metric(port, "up") == {None: 0})
        assert metric(port, "worst_priority") == {None: 3}
        assert metric(port, "alarm_active") == {HIGH: 0, ODD: 1, "system/silent": 1}
        assert not metric(port, "monitor_state")
        pages.append(page(port))
        vessel.start()
        until(lambda: metric(port, "up") == {None: 1})
    for text in pages:
        subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def test_it_waits_for_its_port_and_for_a_service_that_is_starting(vessel, caplog):
    vessel.stop()
    with (
        socket.create_server(("127.0.0.1", port := free_port())) as rival,
        vessel.outlet(prometheus={"port": port}, grace=600),
    ):
        until(lambda: "Address already in use" in caplog.text)
        rival.close()
        assert until(lambda: metric(port, "up")) == {None: 0}
        assert metric(port, "worst_priority") == {None: 1}, "too early for the horn"


def test_a_stuck_outlet_does_not_go_on_serving_good_news(vessel, monkeypatch):
    board, port = Board("boat", vessel.client), free_port()
    board.refresh()
    with closing(prometheus.Metrics(PrometheusOutlet(port=port), board)):
        monkeypatch.setattr(prometheus, "STALE", 600)
        assert metric(port, "up") == {None: 1}
        monkeypatch.setattr(prometheus, "STALE", 0)
        assert metric(port, "up") == {None: 0}
        assert metric(port, "worst_priority") == {None: 3}
