import subprocess
import sys

import pytest
import urllib3

from benchmarks.browser import console


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A console with a token, and the header that gives it."""
    folder = tmp_path_factory.mktemp("console")
    with console(folder / "state", "--token-file", folder / "token") as (url, _):
        yield url, {"Authorization": f"Bearer {(folder / 'token').read_text().strip()}"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "rebound.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": "Basic \N{LATIN SMALL LETTER E WITH ACUTE}"}, 401),
    ],
)
def test_only_its_own_page_with_the_token_is_served(guarded, headers, status):
    url, token = guarded
    assert urllib3.request("GET", f"{url}api/situation", headers=token | headers).status == status


def test_a_malformed_command_is_explained(guarded):
    url, token = guarded
    answer = urllib3.request("POST", f"{url}api/command", json={"action": "x"}, headers=token)
    assert (answer.status, b"action" in answer.data) == (400, True)


def test_beyond_loopback_it_will_not_start_without_a_token():
    command = [sys.executable, "-m", "keelwatch", "console", "--host", "0.0.0.0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "--token-file" in done.stderr) == (1, True)
