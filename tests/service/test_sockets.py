import grp
import os
import socket
import stat
from contextlib import ExitStack

import pytest
import zmq

from benchmarks.service import rig
from keelwatch import Client, KeelwatchError, Publisher, Remote, Subscriber
from keelwatch.config.load import load_pipeline
from keelwatch.transport import protocol
from keelwatch.transport.addresses import Endpoint
from keelwatch.transport.client import NoAnswer
from keelwatch.transport.keys import create_keys
from keelwatch.transport.wire import encode


@pytest.fixture
def port():
    """The first of five free ports, below the range that the kernel hands out."""
    for first in range(20_000 + os.getpid() % 2000 * 5, 32_000, 5):
        try:
            with ExitStack() as stack:
                for offset in range(5):
                    stack.enter_context(socket.create_server(("127.0.0.1", first + offset)))
        except OSError:
            continue
        return first
    raise AssertionError("no free ports")


def test_local_sockets_are_for_the_services_user_and_group_whatever_the_umask(pipeline, state):
    umask = os.umask(0)
    try:
        with rig.serving(pipeline, state):
            folder = state / "sockets"
            assert stat.S_IMODE(folder.stat().st_mode) == 0o750
            assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o660}
    finally:
        os.umask(umask)


def test_commanding_can_be_given_to_another_group(tmp_path, state):
    group = grp.getgrgid(max(os.getgroups() or [os.getgid()]) or 1)
    pipeline = rig.write_pipeline(tmp_path, service={"groups": {"command": group.gr_name}})
    with rig.serving(pipeline, state):
        assert (state / "sockets/commands").stat().st_gid == group.gr_gid
        assert (state / "sockets/queries").stat().st_gid == os.getegid()


def test_the_socket_for_readers_takes_no_commands(pipeline, state):
    with rig.serving(pipeline, state), Endpoint(state).connect(zmq.DEALER, "queries") as reader:
        rig.play(state, rig.CYCLE)
        reader.send(encode(protocol.Acknowledge(id="tank/high")))
        assert "only answers questions" in protocol.decode_reply(reader.recv()).reason
        assert rig.wait_for(state, "tank/high").state == "unacknowledged"


def test_a_state_directory_too_deep_for_a_sockets_name_works(tmp_path, pipeline):
    with rig.serving(pipeline, state := tmp_path / ("deep" * 40)):
        assert Client(state).snapshot().seq == 0


@pytest.mark.parametrize(
    "listen", [{"host": "0.0.0.0"}, {"host": "192.0.2.1", "key": "k"}, {"read": ["k"]}]
)
def test_beyond_loopback_a_pipeline_needs_a_key_and_a_list_of_allowed_keys(tmp_path, listen):
    with pytest.raises(KeelwatchError, match="keelwatch keygen"):
        load_pipeline(rig.write_pipeline(tmp_path, service={"listen": listen}))


def test_with_curve_each_key_has_only_its_own_rights(tmp_path, state, port):
    def remote(name):
        secret = tmp_path / f"{name}.key_secret"
        return Remote("127.0.0.1", port, secret, tmp_path / "vessel.key")

    for name in ("vessel", "display", "captain", "sensor", "stranger"):
        create_keys(tmp_path / name)
    listen = {"port": port, "key": "vessel.key_secret", "publish": ["sensor.key"]}
    listen |= {"read": ["display.key", "captain.key"], "command": ["captain.key"]}
    pipeline = rig.write_pipeline(tmp_path, service={"listen": listen, "recording": {"enabled": 0}})
    with rig.serving(pipeline, state) as service:
        with Publisher("tank", remote=remote("sensor"), live=False) as publisher:
            publisher.publish(rig.tank(0, rig.CYCLE))
        with Subscriber(remote=remote("display")) as subscriber:
            assert next(subscriber.alarms()).id == "tank/high"
        for outsider in (remote("stranger"), remote("sensor"), Remote("127.0.0.1", port)):
            with pytest.raises(NoAnswer, match="is this key allowed"):
                Client(remote=outsider, timeout=0.3).snapshot()
        with pytest.raises(NoAnswer):
            Client(remote=remote("display"), timeout=0.3).ack("tank/high")
        assert Client(remote=remote("captain")).ack("tank/high")[0].seq == 2
        assert Client(state).snapshot().seq == 2

        rig.write_pipeline(tmp_path, service={"listen": listen | {"read": ["stranger.key"]}})
        service.reload()
        rig.until(Client(remote=remote("stranger"), timeout=0.3).snapshot)
        rig.write_pipeline(tmp_path)
        service.reload()
        assert "needs a restart" in rig.wait_for(state, "system/reload").message


def test_a_secret_key_is_private_and_never_overwritten(tmp_path):
    _, secret = create_keys(tmp_path / "bridge")
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    with pytest.raises(KeelwatchError, match="exists already"):
        create_keys(tmp_path / "bridge")
    assert len(list(tmp_path.iterdir())) == 2
