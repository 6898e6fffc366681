from hypothesis import given
from hypothesis import strategies as st

from benchmarks.service.rig import until
from keelwatch.outlets import signalk as module
from tests.outlets.rig import HIGH, ODD

PATHS = {
    HIGH: "tank.high",
    ODD: f"tank.{module.word(ODD.removeprefix('tank/'))}",
    "system/silent": "system.silent",
}


def held(server, alarm_id):
    """From the server's own tree of data, as any display reads it."""
    node = server.api("/v1/api/vessels/self")
    for key in f"notifications.keelwatch.boat.{PATHS[alarm_id]}.value".split("."):
        node = node.get(key, {})
    return node


def shows(server, alarm_id, state, *method):
    def matches():
        value = held(server, alarm_id)
        return (value.get("state"), value.get("method")) == (state, list(method)) and value

    return until(matches, f"{alarm_id} to be {state} {method}")


def acknowledge(server, alarm_id):
    server.api(f"/v2/api/notifications/{held(server, alarm_id)['id']}/acknowledge", "POST")


def test_a_voyage_with_a_real_server(vessel, signalk, monkeypatch, caplog):
    """All in one, since the server takes seconds to start."""
    (token := vessel.folder / "token").write_text(signalk.require_token())
    settings = {"url": signalk.url, "token_file": str(token)}
    with vessel.outlet(signalk=settings):
        vessel.fill(9)
        signalk.start()
        value = shows(signalk, HIGH, "warn", "visual", "sound")
        assert value["message"].startswith(vessel.journal()[0].message)

        acknowledge(signalk, HIGH)
        until(lambda: vessel.state_of(HIGH) == "acknowledged")
        assert vessel.journal()[-1].by == "Signal K"

        # The server still has it as acknowledged, which must not pass for a second time.
        vessel.client.shelve(HIGH, 600)
        vessel.client.unshelve(HIGH)
        assert not shows(signalk, HIGH, "warn", "visual", "sound")["status"]["acknowledged"]
        assert vessel.state_of(HIGH) == "unacknowledged"

        vessel.client.ack(HIGH)
        assert shows(signalk, HIGH, "warn")["status"]["acknowledged"]

        signalk.stop()
        vessel.fill(-9)
        signalk.start()
        assert shows(signalk, ODD, "warn", "visual", "sound")["data"]["id"] == ODD

        vessel.stop()
        shows(signalk, "system/silent", "alarm", "visual", "sound")
        shows(signalk, ODD, "warn", "visual", "sound")
        vessel.start()
        shows(signalk, "system/silent", "normal")

    shows(signalk, "system/silent", "alarm", "visual", "sound")
    acknowledge(signalk, ODD)
    with vessel.outlet(signalk=settings):
        until(lambda: vessel.state_of(ODD) == "acknowledged")
        shows(signalk, "system/silent", "normal")

    vessel.fill(9)
    with vessel.outlet(signalk=settings | {"acknowledge": False}):
        shows(signalk, ODD, "normal")
        shows(signalk, HIGH, "warn", "visual", "sound")
        acknowledge(signalk, HIGH)
        vessel.fill(1)
        shows(signalk, HIGH, "normal")
        assert vessel.state_of(HIGH) == "returned"

    monkeypatch.setattr(module, "TIMEOUT", 0.1)
    with vessel.outlet(signalk={"url": signalk.url}):
        until(lambda: "needs a read/write token" in caplog.text)
    assert signalk.token not in caplog.text


@given(st.sets(st.text() | st.sampled_from(["value", "meta", "__proto__", "a.b", "a_b", "a b"])))
def test_each_name_gets_a_plain_word_of_its_own(names):
    words = {module.word(name) for name in names}
    assert len(words) == len(names)
    assert all(each.isascii() and each.isprintable() for each in words)
    assert not set("".join(words)) & set(". */")
    assert not words & {"value", "meta", "__proto__"}
