"""Real servers on loopback, which a test can stop and start again on the same port."""

import base64
import hmac
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

SIGNALK = Path(__file__).parents[2] / ".tools/signalk/node_modules/signalk-server"
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
PATIENCE = 120


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as sock:
        sock.bind(("127.0.0.1", 0))
        return sock.getsockname()[1]


def http(url, method="GET", headers=None):
    request = Request(url, method=method, headers=headers or {})
    with build_opener(ProxyHandler({})).open(request, timeout=PATIENCE) as response:
        return response.read()


class Server:
    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.port, self.process = folder, free_port(), None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = self._launch(stdout=log, stderr=log, cwd=self.folder)
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return self._probe()
            except OSError:
                time.sleep(0.02)
        raise TimeoutError((self.folder / "log").read_text())

    def stop(self):
        """As a power cut would: it says no goodbye and keeps nothing."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.stop()
        self.start()


class Mosquitto(Server):
    """Open to all. `require` and `settings` take effect at the next start."""

    settings = "allow_anonymous true"

    @property
    def url(self):
        return f"mqtt://127.0.0.1:{self.port}"

    def require(self, username, password):
        users = self.folder / "users"
        subprocess.run(["mosquitto_passwd", "-b", "-c", users, username, password], check=True)
        self.settings = f"password_file {users}"

    def _launch(self, **options):
        # Started by root, it would become a user who cannot read this folder.
        text = f"user root\nlistener {self.port} 127.0.0.1\n{self.settings}\n"
        (self.folder / "conf").write_text(text)
        return subprocess.Popen([MOSQUITTO, "-c", "conf"], **options)

    def _probe(self):
        socket.create_connection(("127.0.0.1", self.port)).close()


class SignalKServer(Server):
    """Only its REST API and its WebSocket: no mDNS, plug-ins, app store or update checks."""

    OFF = (
        "applicationData", "appstore", "logfiles", "mfd_webapp", "n2k-discovery", "nmea-tcp",
        "playground", "plugins", "providers", "tcp", "wasm", "webapps",
    )  # fmt: skip
    token = None

    @property
    def url(self):
        return f"ws://127.0.0.1:{self.port}"

    def require_token(self):
        """From the next start, only this token may write. Anyone may still read."""
        key = os.urandom(32).hex()
        users = [{"username": "keelwatch", "type": "readwrite"}]
        security = {"secretKey": key, "users": users, "allow_readonly": True}
        (self.folder / "security.json").write_text(json.dumps(security))
        signed = b".".join(map(_base64, [b'{"alg":"HS256","typ":"JWT"}', b'{"id":"keelwatch"}']))
        self.token = b".".join([signed, _base64(hmac.digest(key.encode(), signed, "sha256"))])
        self.token = self.token.decode()
        return self.token

    def api(self, path, method="GET"):
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return json.loads(http(f"http://127.0.0.1:{self.port}/signalk{path}", method, headers))

    def _launch(self, **options):
        settings = {"mdns": False, "interfaces": dict.fromkeys(self.OFF, False)}
        if self.token:
            settings["security"] = {"strategy": "./tokensecurity"}
        (self.folder / "settings.json").write_text(json.dumps(settings | {"pipedProviders": []}))
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "SIGNALK_NODE_CONFIG_DIR": str(self.folder),
            "SIGNALK_DISABLE_SERVER_UPDATES": "1",
            "NODE_COMPILE_CACHE": str(SIGNALK.parents[1] / "cache"),
            "LISTEN_FDS": "1",
        }
        # It has no setting for the address, but takes a socket on descriptor 3, as from systemd.
        command = ["sh", "-c", 'exec node "$0" 3<&0 </dev/null', SIGNALK / "bin/signalk-server"]
        with socket.create_server(("127.0.0.1", self.port)) as listener:
            return subprocess.Popen(command, stdin=listener, env=env, **options)

    def _probe(self):
        self.api("")


def _base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


@pytest.fixture
def mosquitto(tmp_path):
    """Not yet started."""
    if not MOSQUITTO:
        pytest.skip("needs mosquitto")
    with Mosquitto(tmp_path / "mosquitto") as server:
        yield server


@pytest.fixture
def signalk(tmp_path):
    """Not yet started. Each start costs a few seconds of CPU."""
    if not (SIGNALK.exists() and shutil.which("node")):
        pytest.skip("needs Node.js, and the signalk-server that `make test` installs")
    with SignalKServer(tmp_path / "signalk") as server:
        yield server
