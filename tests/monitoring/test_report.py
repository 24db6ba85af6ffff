import json
import shutil
from collections import Counter

import pytest
from playwright.sync_api import sync_playwright

from spep.events import Texts
from spep.model.model import Model
from spep.monitoring.report import Report, timelines, track_record
from spep.settings.model import ModelSettings

SCRIPT = "<script>alert(1)</script>"
BREAKOUT = '"></title></svg><img src=x onerror=alert(2)>'
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def replayed(events, settings, chunk=100):
    """The report, the final scores, and each settled prediction with its outcome."""
    model, report, predictions, outcomes = Model(settings), Report(settings), [], []
    for start in [*range(0, events.size, chunk), None]:
        part = None if start is None else events.between(start, start + chunk)
        out = model.finish(outcomes=True) if part is None else model.observe(part, outcomes=True)
        report.add(part, out.predictions.values, out.outcomes.values)
        report.mark(model.tally().scores(per_event=False))
        predictions += map(json.loads, out.predictions.values)
        outcomes += map(json.loads, out.outcomes.values)
    made = {prediction["id"]: prediction for prediction in predictions}
    return report, model.tally().scores(), [(made[outcome["id"]], outcome) for outcome in outcomes]


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.mark.parametrize("horizon", ["10m", "3events"])
def test_the_page_is_whole_silent_and_true(browser, plant_events, tmp_path, horizon):
    events = plant_events(5_000, {"vibration": SCRIPT, "overheat": BREAKOUT})
    events = events._replace(keys=Texts.of([BREAKOUT + key for key in events.keys.to_list()]))
    report, scores, settled = replayed(events, ModelSettings(horizon=horizon))
    path = tmp_path / "report.html"
    path.write_text(report.page(SCRIPT, scores), "utf-8")

    page, noise, requests = browser.new_page(), [], []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda happening: noise.append(happening))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())

    assert (noise, requests) == ([], [path.as_uri()])
    assert page.locator("script, img").count() == 0
    assert page.title() == f"spep on {SCRIPT}"
    assert {SCRIPT, BREAKOUT} <= set(page.locator("td").all_text_contents())
    headings = " ".join(page.locator("h2").all_text_contents())
    for part in (
        "F1 over time",
        "Fewer alerts",
        "Calibration",
        "Lead time",
        "rules",
        "for a key",
        "by event",
    ):
        assert part in headings
    assert page.locator("rect.hit").count() > 0

    recount = Counter()
    for prediction, outcome in settled:
        steps = ", then ".join(step["event"] for step in prediction["because"])
        rule = f"After {steps}, expect {prediction['event']}{' again' * prediction['repeat']}."
        recount[rule, outcome["outcome"]] += 1
    rows = page.locator("section:has-text('strongest rules') tbody tr").all()
    assert len(rows) > 5
    for rule, _, record, _ in (row.locator("td").all_text_contents() for row in rows):
        assert record == f"{recount[rule, 'hit']} of {recount[rule, 'hit'] + recount[rule, 'miss']}"


@pytest.mark.parametrize("count", [1, 600])
def test_a_file_too_short_to_judge_still_gets_a_page(plant_events, count):
    report, scores, _ = replayed(plant_events(count), ModelSettings(horizon="10m"))
    assert "Too little data" in report.page("short.csv", scores)


def test_what_is_collected_is_bounded(plant_events, monkeypatch):
    monkeypatch.setattr(timelines, "MAX_KEYS", 5)
    monkeypatch.setattr(track_record, "MAX_RULES", 10)
    report, scores, _ = replayed(plant_events(5_000), ModelSettings(horizon="10m"), chunk=4)
    assert len(report._keys._timelines) == 5
    assert len(report._record.by_rule) <= 10
    assert 200 < len(report._marks) <= 512
    assert len(report._open) == scores["open"]
    assert sum(results.hits for results in report._record.by_strength) == scores["hits"]
