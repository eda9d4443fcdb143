"""The page in a real browser."""

import json
import os
import shutil

import pytest

from tests.reporting.tallies import page_of, review, tally_of

pytestmark = pytest.mark.slow

FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
MARKUP = "\"'><img src=x.png><script>document.title=1</script>"


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    # Chrome first: Ubuntu lets it start its sandbox, but not the unpackaged Chromium that GitHub's runners also have.
    chromium, driver = shutil.which("google-chrome") or shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    for flag in [*FLAGS.split(), "disable-sync", *["no-sandbox"] * (os.name == "posix" and os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture(params=[360, 1280])
def show(request, browser, tmp_path):
    """Open a page, see that it fetches nothing and breaks no policy, and give a way to ask about its elements."""

    def open_page(page):
        (path := tmp_path / "report.html").write_text(page, encoding="utf-8")
        size = {"width": request.param, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get_log("performance")
        browser.get(path.as_uri())
        events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
        sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
        assert [one["request"]["url"] for one in sent if one["documentURL"] == path.as_uri()] == [path.as_uri()]
        assert browser.get_log("browser") == []
        script = "return [...document.querySelectorAll(arguments[0])].map(e => {})"
        return lambda selector, value: browser.execute_script(script.format(value), selector)

    return open_page


def test_markup_stays_text(show):
    each = show(page_of(tally_of([review(MARKUP, MARKUP, MARKUP)], [MARKUP, "b"], [MARKUP], MARKUP), name=MARKUP))
    assert each("img, script", "e.tagName") == []
    assert each("blockquote", "e.textContent") == [f"The {MARKUP} {MARKUP}"]
    assert set(each("mark, .name", "e.textContent")) == {MARKUP}


def test_bars_have_their_widths(show):
    lines = [review("fan")] * 5 + [review("fan", "neutral")] + [review("fan", "negative"), review("lid")] * 2
    each = show(page_of(tally_of(lines)))
    share = "e.getBoundingClientRect().width / e.parentNode.getBoundingClientRect().width"
    assert each("#ranking rect", share) == pytest.approx([5 / 8, 1 / 8, 2 / 8, 2 / 8], abs=0.002)
    assert each("article rect", share) == pytest.approx([5 / 8, 1 / 8, 2 / 8, 1], abs=0.002)
    assert len(set(each("#summary rect", "getComputedStyle(e).fill"))) == 3


def test_nothing_overflows(show):
    labels = [*(f"{stars} stars" for stars in range(1, 6))]
    lines = [review("W" * 300 + str(n % 3), labels[n % 3 * 2], "M" * 900) for n in range(30)]
    each = show(page_of(tally_of(lines, labels, [f"{n}{'W' * 99}" for n in range(30)], "W" * 99), name="W" * 200))
    assert max(each("html, .card, li, blockquote, .name, h3", "e.scrollWidth - e.clientWidth")) == 0
    assert max(each("body *", "e.getBoundingClientRect().right - document.documentElement.clientWidth")) <= 0
