"""A replay's files, and its report in Debian's Chromium."""

import base64
import csv
import json
import re
import shutil
import time

import cv2
import numpy as np
import pytest

from geoseg_ros.bags.topics import Topics
from geoseg_ros.bags.writer import write_bag
from geoseg_ros.cli import main
from geoseg_ros.config import Config
from geoseg_ros.replay.run import Replay
from geoseg_ros.report.district import District, Survey
from geoseg_ros.report.kerb import Kerb
from geoseg_ros.report.page import write_report
from geoseg_ros.scoring.truth import Truth

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys
NAME = "<img src=x onerror=alert(1)><script>"


@pytest.fixture(scope="module")
def runs(simulated, recorded, tmp_path_factory):
    """`plain` has no truth. In `strict` a space is longer than the gap, and the truth has a car in a wrong place."""
    folder = tmp_path_factory.mktemp("runs")
    write_bag(folder / NAME, recorded)
    truth = json.loads((simulated / "truth.json").read_text())
    truth["parked"][2] = {"x": truth["parked"][2]["x"] + 5, "y": truth["parked"][2]["y"], "note": "</script><b>"}
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "strict.yaml").write_text("/**: {ros__parameters: {space_length: 9}}")
    assert not main(["replay", str(folder / NAME), "-o", str(folder / "plain")])
    options = f"--truth={folder / 'truth.json'}", f"--config={folder / 'strict.yaml'}"
    assert not main(["replay", str(folder / NAME), "-o", str(folder / "strict"), *options])
    return folder


@pytest.fixture(scope="module")
def browser(runs):
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--disable-background-networking", "--window-size=1400,1100"):
        options.add_argument(argument)
    options.add_experimental_option("prefs", {"download.default_directory": str(runs / "saved")})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser
        assert not browser.get_log("browser")


def press(browser, *keys):
    browser.switch_to.active_element.send_keys(*keys)
    return browser.find_element("id", "reason").text


def saved(browser, runs):
    press(browser, "s")
    deadline = time.monotonic() + 20
    while not (path := runs / "saved/truth.json").exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return path.replace(runs / "saved/last.json")


def test_the_files_say_what_was_found_missed_and_false(runs):
    results = json.loads((runs / "strict/slots.json").read_text())
    assert [each["verdict"] for each in results["parked"]] == ["found", "found", "false"]
    car, space = results["missed"]
    assert (car["kind"], "length" in car, space["kind"]) == ("parked", False, "free")
    assert re.fullmatch(r"[78]\.\d m of the 9 needed", space["reason"])
    rows = list(csv.DictReader((runs / "strict/slots.csv").read_text().splitlines()))
    assert ",".join(rows[0]).startswith("kind,id,x,y,yaw,length,depth,capacity,confidence,time,side")
    assert [row["kind"] for row in rows] == ["parked"] * 3 + ["missed_parked", "missed_free"]
    assert len(Truth.load(runs / "strict/slots.json").parked) == 3


def test_compare_lists_what_changed(geoseg, refusal, runs, tmp_path):
    assert geoseg("compare", runs / "plain", runs / "plain/slots.json")[1] == "nothing changed\n"
    *figures, slot = geoseg("compare", runs / "plain", runs / "strict")[1].splitlines()
    assert figures == ["space_length: 6.0 -> 9.0", "free_count: 1 -> 0"]
    assert re.fullmatch(r"gone at x .*: free #\d+ of [78]\.\d m for 1", slot)
    car = json.loads((runs / "plain/slots.json").read_text())["parked"][0]
    released = {key: car[key] for key in ("id", "x", "y", "yaw", "confidence")} | {"length": 3.0}
    old = {"format": 1, "frame_id": "odom", "free_count": 0, "parked_count": 1, "free": [], "parked": [released]}
    (tmp_path / "slots.json").write_text(json.dumps(old))
    lines = geoseg("compare", tmp_path, runs / "plain")[1].splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["changed", "new", "new", "new"]
    assert "parked.2.length" in refusal("compare", runs / "truth.json", runs / "plain")


def test_the_strip_shows_a_car_where_it_stands_and_the_page_is_small(runs, drive):
    page = (runs / "plain/report.html").read_text()
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    webp = base64.b64decode(re.search(r'id="tile0">(.*?)<', page)[1])
    strip = cv2.imdecode(np.frombuffer(webp, np.uint8), cv2.IMREAD_COLOR).astype(float)
    assert strip.shape[:2] == (20 * (data["ground"] + data["wall"]), 20 * min(50, np.ceil(data["length"])))
    patches = {
        place["entry"]["id"]: strip[-round(20 * place["at"][1]) :][:10, round(20 * place["at"][0]) :][:, :10].mean(
            (0, 1)
        )
        for place in data["places"]
    }
    (road,) = (patches.pop(place["entry"]["id"]) for place in data["places"] if place["kind"] == "free")
    assert min(np.abs(car - road).max() for car in patches.values()) > 10
    assert len(page) < 30_000 + 3000 * data["length"]


def test_a_click_shows_the_frames_and_the_reason(browser, runs):
    browser.get((runs / "strict/report.html").as_uri())
    assert NAME in browser.find_element("tag name", "p").text
    assert not browser.find_elements("css selector", "img, p > script")
    listed = [option.text.split(": ")[1] for option in browser.find_elements("tag name", "option")]
    assert [re.sub(r" #\d+|, [\d.]+ m|, . \w+$", "", each) for each in listed[:3]] == [
        "missed free, holds 1",
        "false parked",
        "missed parked",
    ]
    assert " m" not in listed[2].removeprefix("missed")  # the truth gave no length
    press(browser, Keys.HOME)
    assert "not seen" in press(browser, Keys.RIGHT)
    webdriver.ActionChains(browser).click(browser.find_elements("css selector", "rect.missed.given")[-1]).perform()
    assert re.search(r"m of the 9 needed · missed free", press(browser, Keys.NULL))
    assert len(browser.find_elements("css selector", "#frames image")) == 3
    assert "10 m" in browser.find_element("id", "strip").text


def test_a_truth_is_made_by_keyboard(browser, runs, geoseg, tmp_path):
    browser.get((runs / "plain/report.html").as_uri())
    assert "a vehicle stands here" in press(browser, "a")
    assert "free" in press(browser, "n", "r", "n", "a")
    press(browser, "n", *[Keys.RIGHT] * 12, "e", *[Keys.RIGHT] * 26, "f")
    truth = Truth.load(path := saved(browser, runs))
    assert [len(each) for each in (truth.parked, truth.maybe_parked, truth.free)] == [1, 1, 2]
    assert (truth.free[1].length, truth.free[1].capacity) == (pytest.approx(6.5, abs=0.15), 1)
    assert truth.free[1].x == pytest.approx(truth.maybe_parked[0].x + 3 + 3.25, abs=0.3)
    output = geoseg("replay", runs / NAME, "-o", tmp_path, "--truth", path)[1]
    assert "parked: 1 of 1 found, 1 false" in output
    assert "free: 1 of 2 found, 0 false" in output


def test_a_given_truth_is_corrected_and_loses_nothing_else(browser, runs):
    browser.get((runs / "strict/report.html").as_uri())
    given = Truth.load(runs / "truth.json")
    unchanged = Truth.load(saved(browser, runs))
    assert (unchanged.free, unchanged.maybe_free, unchanged.simulated) == (given.free, given.maybe_free, True)
    assert [place.note for place in unchanged.parked] == [None, None, "</script><b>"]
    assert "false parked" in press(browser, "n", "a")
    assert any("missed parked" in press(browser, "n") for _ in range(5))
    press(browser, "r")
    assert [place.note for place in Truth.load(saved(browser, runs)).parked] == [None] * 3


@pytest.mark.parametrize("case", ["one frame", "no evidence"])
def test_a_drive_with_next_to_no_kerb_has_its_report_and_totals(browser, recorded, tmp_path, monkeypatch, case):
    write_bag(tmp_path / "bag", recorded[:12] if case == "one frame" else recorded[:200])
    replay = Replay(tmp_path / "bag", Config(), Topics())
    if case == "no evidence":
        monkeypatch.setattr(replay.pipeline.tracker, "update", lambda *_: None)  # as when the watch trusts nothing
    replay.run()
    write_report(replay, kerb := Kerb(replay.trips[0]), None, {}, tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())
    assert "0 m surveyed" in browser.find_element("class name", "counts").text
    assert (kerb.unseen > 5) == (case == "no evidence")
    assert District([Survey.of("bag", kerb)] * 2, None).totals["free_count"] == 0
