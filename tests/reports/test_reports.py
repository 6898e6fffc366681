"""Reports as the commands write them, opened in a browser."""

import json
import subprocess
import sys
from base64 import b64decode

import numpy as np
from playwright.sync_api import expect

from benchmarks.service import rig
from keelwatch.training.export import write_bundle
from keelwatch.training.train import train
from tests.training import pump

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=20_000)


def report(page, folder, *arguments):
    command = [sys.executable, "-m", "keelwatch", *map(str, arguments), "--report", "out.html"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (folder / "out.html").exists(), done.stderr
    page.goto((folder / "out.html").as_uri())
    return json.loads(page.locator("#data").text_content())


def write_tank(path, level):
    rows = np.arange(len(level))
    table = np.c_[rows / rig.RATE, level + 0.1 * np.sin(rows), rows]
    np.savetxt(path, table, "%.8g", ",", header="time,level,row", comments="")
    return path


def test_a_log_is_told_in_words_with_its_evidence_and_zooms(page, tmp_path):
    log = write_tank(tmp_path / f"{MARKUP}.csv", np.repeat([1, 9, 1], 100 * rig.RATE))
    report(page, tmp_path, "replay", rig.write_pipeline(tmp_path), log)
    expect(page.locator(".banner")).to_contain_text(MARKUP)
    expect(page.locator(".summary")).to_contain_text("At 1:40")
    expect(page.locator(".episode")).to_contain_text("level")
    expect(page.locator(".traces canvas").first).to_be_attached()
    page.locator("button.bar").click()
    expect(page.locator(".tools").first).to_contain_text("1:15 to 3:4")
    assert page.locator("img[src=x]").count() == 0


def test_ten_hours_fit_in_ten_megabytes_and_keep_a_one_sample_spike(page, tmp_path):
    level = np.ones(10 * 3600 * rig.RATE)
    level[123_457] = 4
    log = write_tank(tmp_path / "long.csv", level)
    data = report(page, tmp_path, "replay", rig.write_pipeline(tmp_path), log)
    line = next(each["line"] for each in data["runs"][0]["sensors"] if each["name"] == "level")
    x, y = (np.frombuffer(b64decode(line[axis]), "<f4") for axis in "xy")
    assert (tmp_path / "out.html").stat().st_size < 10e6
    assert np.nanmax(y) + line["origin"][1] > 3.8
    assert abs(x[np.nanargmax(y)] + line["origin"][0] - 123_457 / rig.RATE) < 1


def test_many_logs_sort_and_show_slow_wear_beside_one_that_cannot_be_read(page, tmp_path):
    logs = [write_tank(tmp_path / f"dive{n}.csv", np.full(400, 1 + n / 4)) for n in range(10)]
    (tmp_path / "torn.csv").write_bytes(b"\0\1")
    report(page, tmp_path, "replay", rig.write_pipeline(tmp_path), *logs, "torn.csv")
    expect(page.locator(".banner")).to_contain_text("1 could not be read")
    expect(page.locator(".wear")).to_contain_text("rising")
    page.get_by_role("button", name="No.").click()
    expect(page.locator("tbody tr").first).to_contain_text("torn.csv")
    page.get_by_role("link", name="dive3.csv").click()
    expect(page.get_by_text("Log 4 of 11")).to_be_visible()


def test_a_models_report_shows_confusion_calibration_stress_and_mistakes(page, tmp_path):
    recipe = pump.recipe(epochs=2)
    clogs = [pump.take_of(pump.pump(20, seed, "clog"), MARKUP) for seed in range(3)]
    trained = train(recipe, pump.takes("normal", 3, 20) + clogs)
    write_bundle(tmp_path / "model", trained.spec, trained.network, card="")
    for name, fault in {
        "normal/a": None,
        "normal/mislabelled": "clog",
        f"{MARKUP}/b": "clog",
    }.items():
        pump.write(pump.pump(8, 50 + len(name), fault), tmp_path / f"logs/{name}.csv")
    channels = {name: {} for name in pump.CHANNELS} | {"demand": {"kind": "command"}}
    pipeline = {"rate": pump.RATE, "channels": channels, "monitors": {"m": {"model": "model"}}}
    (tmp_path / "pump.yaml").write_text(json.dumps(pipeline))
    report(page, tmp_path, "evaluate", "pump.yaml", "logs", "--stress")
    for words in ("Confusion", "Calibration", "Stress", "mislabelled.csv", MARKUP):
        expect(page.locator("main")).to_contain_text(words, ignore_case=True)
    assert page.locator("img[src=x]").count() == 0
