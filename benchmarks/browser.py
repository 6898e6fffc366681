"""Headless Chromium, and the console as a process of its own."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import Browser, sync_playwright

CHROMIUM = shutil.which("chromium")
_OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def chromium() -> Iterator[Browser]:
    """It can reach nothing but loopback."""
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=CHROMIUM, args=[_OFFLINE]))
        browser.close()


@contextmanager
def console(state: Path, *options: object) -> Iterator[tuple[str, psutil.Popen]]:
    """Its address and its process."""
    command = [sys.executable, "-m", "keelwatch", "console", "--port=0", f"--state-dir={state}"]
    with psutil.Popen([*command, *map(str, options)], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.findall(r"http://\S+", process.stdout.readline())[0], process
        finally:
            process.terminate()
