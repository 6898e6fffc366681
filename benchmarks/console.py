"""How soon the console shows an alarm, whether its memory grows, and what a long report costs.

python -m benchmarks.console [HOURS]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.browser import chromium, console
from benchmarks.service import rig
from keelwatch import Publisher
from keelwatch.simulation.dataset import write_log
from keelwatch.simulation.dive import simulate
from keelwatch.simulation.faults import Dropout, Fault

TROUBLES = [Fault("damaged_propeller", 600, 700), Dropout("depth", 2000, 2030)]
HALF = rig.CYCLE // 2


def alarm_delay(page: Page, folder: Path) -> None:
    """From sending the samples that break a rule until the banner names its alarm."""
    state, delays = folder / "tank", []
    with rig.Process(rig.write_pipeline(folder), state), console(state) as (url, _):
        page.goto(url)
        with Publisher("tank", state_dir=state, live=False) as publisher:
            for first in range(0, 30 * rig.CYCLE, rig.CYCLE):
                publisher.publish(rig.tank(first, HALF))
                page.wait_for_function("document.title.startsWith('All normal')")
                start = time.perf_counter()
                publisher.publish(rig.tank(first + HALF, HALF))
                page.wait_for_function("document.title.includes('tank/high')")
                delays.append(1000 * (time.perf_counter() - start))
    print(f"alarm on the page: median {statistics.median(delays):.0f} ms, most {max(delays):.0f}")


def memory(page: Page, folder: Path, hours: int) -> None:
    """Simulated dives at full speed, with the page open."""
    state, session = folder / "auv", page.context.new_cdp_session(page)
    with rig.Process("simulated-auv", state), console(state) as (url, process):
        page.goto(url)
        for hour in range(1, hours + 1):
            with Publisher("vehicle", state_dir=state, live=False) as publisher:
                for block in simulate(3600, hour, TROUBLES):
                    publisher.publish(block, wait=True)
            session.send("HeapProfiler.collectGarbage")
            heap, own = session.send("Runtime.getHeapUsage")["usedSize"], process.memory_info().rss
            print(f"hour {hour}: console {own / 1e6:.0f} MB, page's heap {heap / 1e6:.1f} MB")


def long_report(page: Page, folder: Path) -> None:
    write_log(log := folder / "ten-hours.csv", simulate(36_000, 0, TROUBLES))
    report = folder / "report.html"
    command = ["keelwatch", "replay", "simulated-auv", log, "--report", report]
    subprocess.run([sys.executable, "-m", *command], check=True, stdout=subprocess.DEVNULL)
    start = time.perf_counter()
    page.goto(report.as_uri())
    page.wait_for_selector("canvas", state="attached")
    seconds, size = time.perf_counter() - start, report.stat().st_size / 1e6
    print(f"a report of ten hours: {size:.1f} MB, first plot after {seconds:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        alarm_delay(browser.new_page(bypass_csp=True), Path(scratch))
        long_report(browser.new_page(), Path(scratch))
        memory(browser.new_page(), Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 12)
