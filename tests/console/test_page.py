"""The page in a browser, against a real console and a real service."""

import csv
import signal
import zipfile
from contextlib import closing

import pytest
from playwright.sync_api import expect

from benchmarks.browser import console
from benchmarks.service import rig
from keelwatch import Publisher
from tests.outlets.rig import HIGH, Vessel

MARKUP = "<img src=x onerror=alert(1)>"
FORMULA = "=HYPERLINK(1)"
expect.set_options(timeout=20_000)


@pytest.fixture
def vessel(tmp_path):
    with closing(Vessel(tmp_path)) as vessel:
        yield vessel


@pytest.fixture
def opened(vessel, page):
    """The page, once it shows a service that has been given a calm tank."""
    vessel.start()
    vessel.fill(1)
    with console(vessel.state) as (url, process):
        page.goto(url)
        expect(page.locator(".masthead")).to_contain_text("tank")
        yield process


def row_of(page, alarm_id=HIGH):
    return page.locator(f'li[data-id="{alarm_id}"]')


def test_an_acknowledgement_is_journalled_and_outlives_a_restart(vessel, page, opened):
    vessel.fill(9)
    expect(page.locator(".banner h1")).to_have_text(f"Medium alarm: {HIGH}")
    page.get_by_label(f"Acknowledge {HIGH}").press("Enter")
    expect(row_of(page)).to_have_attribute("data-state", "acknowledged")
    assert vessel.journal()[-1].by == "console at 127.0.0.1"
    vessel.stop()
    expect(page.locator(".banner h1")).to_have_text("No contact with the service")
    vessel.start()
    expect(page.locator(".banner h1")).to_have_text(f"Medium alarm: {HIGH}")
    page.reload()
    expect(row_of(page)).to_have_attribute("data-state", "acknowledged")


def test_an_alarm_is_shelved_and_taken_back(vessel, page, opened):
    vessel.fill(9)
    page.get_by_label(f"Shelve {HIGH}").click()
    page.get_by_role("button", name="1 hour").click()
    expect(page.locator(".banner h1")).to_have_text("Alarm set aside")
    assert vessel.state_of(HIGH) == "shelved"
    page.get_by_label(f"Unshelve {HIGH}").click()
    expect(row_of(page)).to_have_attribute("data-state", "unacknowledged")


def test_silence_lasts_only_until_the_next_change(vessel, page, opened):
    silencer = page.get_by_role("button", name="Silence")
    vessel.fill(9)
    silencer.click()
    expect(silencer).to_be_hidden()
    vessel.fill(-9)
    expect(silencer).to_be_visible()


def test_a_killed_service_or_console_is_unmistakable(vessel, page):
    with rig.Process(vessel.pipeline, vessel.state) as service:
        service.ready()
        vessel.fill(9)
        with console(vessel.state) as (url, process):
            page.goto(url)
            expect(page.get_by_label(f"Acknowledge {HIGH}")).to_be_enabled()
            service.stop(signal.SIGKILL)
            expect(page.locator(".banner h1")).to_have_text("No contact with the service")
            expect(page.get_by_label(f"Acknowledge {HIGH}")).to_be_disabled()
            process.kill()
            expect(page.locator(".banner h1")).to_have_text("No contact with the console")
            expect(page.locator("body")).to_have_attribute("data-tone", "lost")


def test_an_alarms_detail_gives_its_evidence_and_its_black_box(vessel, page, opened):
    vessel.fill(9)
    page.get_by_label(f"Details {HIGH}").click()
    expect(page.get_by_role("dialog")).to_contain_text("level")
    with page.expect_download() as samples:
        page.get_by_role("button", name="Samples (CSV)").click()
    with samples.value.path().open() as file:
        levels = [float(row["level"]) for row in csv.DictReader(file) if row["level"]]
    assert (round(levels[0]), round(levels[-1])) == (1, 9)
    with page.expect_download() as segments:
        page.get_by_role("button", name="Segments to replay").click()
    assert zipfile.ZipFile(segments.value.path()).testzip() is None


def test_users_text_stays_text_on_the_page_and_in_the_export(tmp_path, page):
    rules = {MARKUP: {"when": [{"channel": MARKUP, "above": 5}]}}
    monitors = {FORMULA: rig.TANK | {"channels": [MARKUP], "rules": rules}}
    alarms = {"*": {"action": MARKUP}}
    pipeline = rig.write_pipeline(tmp_path, channels={MARKUP: {}}, monitors=monitors, alarms=alarms)
    state = tmp_path / "state"
    with rig.serving(pipeline, state), console(state) as (url, _):
        page.goto(url)
        with Publisher("tank", [MARKUP], rate=rig.RATE, state_dir=state, live=False) as publisher:
            publisher.send([[9 + row % 2] for row in range(60)])
        expect(page.locator(".banner h1")).to_contain_text(f"{FORMULA}/{MARKUP}")
        for view in ("System", "History"):
            page.get_by_role("link", name=view).click()
        page.get_by_role("searchbox").fill("no such thing")
        expect(page.get_by_text("No alarm matches.")).to_be_visible()
        page.get_by_role("searchbox").fill("hyperlink")
        with page.expect_download() as export:
            page.get_by_role("button", name="Export CSV").click()
        assert page.locator("img[src=x]").count() == 0
    with export.value.path().open(encoding="utf-8-sig") as file:
        assert [row["id"] for row in csv.DictReader(file)] == [f"'{FORMULA}/{MARKUP}"]
