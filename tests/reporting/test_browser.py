"""The page in Chromium, and in Firefox too where geckodriver is on PATH."""

import json
import os
import shutil

import pytest

from tests.reporting.tallies import page_of, review, tally_of, tally_of_texts

pytestmark = pytest.mark.slow

FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
MARKUP = "\"'><img src=x.png></script><script>document.title=1</script>"


only_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


@pytest.fixture(scope="module", params=["chromium", *["firefox"] * bool(shutil.which("geckodriver"))])
def browser(request):
    webdriver = pytest.importorskip("selenium.webdriver")
    with (chromium if request.param == "chromium" else firefox)(webdriver) as opened:
        yield opened


def firefox(webdriver):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
    options.add_argument("-headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


def chromium(webdriver):
    # Chrome first: Ubuntu lets it start its sandbox, but not the unpackaged Chromium that GitHub's runners also have.
    program, driver = shutil.which("google-chrome") or shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    for flag in [*FLAGS.split(), "disable-sync", *["no-sandbox"] * (os.name == "posix" and os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


@pytest.fixture(params=[360, 1280])
def show(request, browser, tmp_path):
    """Open a page, see that it fetches nothing and breaks no policy, and give a way to ask about its elements."""

    def open_page(page):
        (path := tmp_path / "report.html").write_text(page, encoding="utf-8")
        (open_watched if browser.name == "chrome" else open_plainly)(path.as_uri())
        script = "return [...document.querySelectorAll(arguments[0])].map(e => {})"
        return lambda selector, value: browser.execute_script(script.format(value), selector)

    def open_plainly(address):
        browser.set_window_size(request.param, 900)
        browser.get(address)

    def open_watched(address):
        size = {"width": request.param, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get_log("performance")
        browser.get(address)
        events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
        sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
        assert [one["request"]["url"] for one in sent if one["documentURL"] == address] == [address]
        assert browser.get_log("browser") == []

    return open_page


def wait(browser, is_so):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, 20, 0.05).until(lambda _: is_so())


def choose(each, name, value):
    """Type in the search box, or choose the option that starts so. Returns the number of reviews found."""
    own = json.dumps(value)
    own = own if name == "search" else f"[...e.options].find(one => one.text.startsWith({own})).value"
    each(f"[name={name}]", f"(e.value = {own}, ['input', 'change'].map(kind => e.dispatchEvent(new Event(kind))))")
    return int(each("#matches", "e.textContent")[0].split()[0])


def test_markup_stays_text(show):
    each = show(page_of(tally_of([review(MARKUP, MARKUP, MARKUP)], [MARKUP, "b"], [MARKUP], MARKUP), name=MARKUP))
    assert each("img, script", "e.tagName") == ["SCRIPT"] * 2
    assert each("blockquote", "e.textContent") == [f"The {MARKUP} {MARKUP}"]
    assert set(each("h1, main mark, .name", "e.textContent")) == {MARKUP}
    each("#search button", "e.click()")
    assert each("#reviews blockquote, #reviews p", "e.textContent") == [f"The {MARKUP} {MARKUP}"] * 2
    assert each("img", "e.tagName") == []


def test_bars_have_their_widths(show):
    lines = [review("fan")] * 3 + [review("fan", "neutral")] + [review("fan", "negative")] * 4
    each = show(page_of(tally_of([*lines, review("lid", "negative")])))
    share = "e.getBoundingClientRect().width / e.parentNode.getBoundingClientRect().width"
    assert each("#complaints rect", share) == pytest.approx([1, 1 / 4], abs=0.002)
    assert each("article .bar rect", share) == pytest.approx([3 / 8, 1 / 8, 4 / 8, 1], abs=0.002)
    assert len(set(each("#about rect", "getComputedStyle(e).fill"))) == 3


def test_nothing_overflows(show):
    labels = [*(f"{stars} stars" for stars in range(1, 6))]
    lines = [review("W" * 300 + str(n % 3), labels[n % 3 * 2], "M" * 900) for n in range(30)]
    months = [f"2025-{n % 12 + 1:02}" for n in range(30)]
    each = show(
        page_of(tally_of(lines, labels, [f"{n}{'W' * 99}" for n in range(30)], "W" * 99, months), name="W" * 200)
    )
    each("#search button", "e.click()")
    excess = "e.clientWidth && e.scrollWidth - e.clientWidth"  # An inline element has no width of its own.
    assert max(each("html, #browser, .card, li, figure, blockquote, .name, h3", excess)) == 0
    assert (
        max(each("body *:not(.scroll *)", "e.getBoundingClientRect().right - document.documentElement.clientWidth"))
        <= 0
    )


def lounge():
    """Shop b's wifi fails in the second year, and each such review says so twice. Shop a's was always a little dear."""
    good = [review("wifi", rest="is fast"), review("soup", "negative", "is cold"), review("lid", "neutral")]
    bad = [review("wifi", "negative", "is slow"), review("wifi", "negative", "kept dropping"), review("soup")]
    dear = [review("wifi", "negative", "is dear"), good[1]]
    lines = [bad if n >= 80 and n % 2 else good if n % 40 else dear for n in range(160)]
    months, stars = ["2023-05"] * 80 + ["2024-05"] * 80, [4 if own is good else 2 for own in lines]
    topics = {"wifi": "internet", "soup": "food"}
    return page_of(tally_of(lines, groups=[*"ab"] * 80, months=months, stars=stars, topics=topics, period="year"))


def test_the_first_screen_says_what_to_fix_and_why(show):
    each = show(lounge())
    assert each("#complaints h3, #complaints .rate", "e.textContent") == ["food", "75%", "internet", "28%"]
    assert each("#complaints .cost b", "e.textContent") == ["−2.0 stars"]
    assert max(each("#complaints li", "e.getBoundingClientRect().bottom - innerHeight")) < 0
    assert all(each("a", "document.getElementById(e.hash.slice(1)) !== null"))


def test_every_number_opens_as_many_reviews(show):
    each = show(lounge())
    opened = "(e.click(), [e.closest('.rate')?.title ?? e.textContent, document.getElementById('matches').textContent])"
    numbers = each("main [data-open] button", opened)
    assert len(numbers) > 50
    assert [shown.split()[0] for shown, _ in numbers] == [found.split()[0] for _, found in numbers]


def test_a_finding_opens_its_own_groups_reasons(show):
    each = show(lounge())
    each("#findings li", "e.textContent.startsWith('b has more complaints about') && e.querySelector('button').click()")
    assert each("#reasons button", "e.textContent") == ["slow wifi 40", "dropping wifi 40"]
    assert choose(each, "group", "a (") == 4
    assert each("#reasons button", "e.textContent") == ["dear wifi 4"]
    assert choose(each, "group", "all") == 44
    each("#reasons button:last-child", "e.click()")
    assert each("#matches, [aria-pressed=true]", "e.textContent") == ["4 reviews", "dear wifi 4"]


@pytest.mark.parametrize("most_characters", [10**6, 600])
def test_every_group_can_be_chosen_even_in_a_sample(most_characters, show, monkeypatch):
    monkeypatch.setattr("charas_fast.reporting.page_data._MOST_CHARACTERS", most_characters)
    small = [f"shop {letter}" for letter in "abcdefghijklmnopqrst"]
    each = show(page_of(tally_of_texts(["Hello"] * 1020, ["big"] * 1000 + small)))
    each("#search button", "e.click()")
    stated = "1,020 reviews of 1,020" if most_characters > 600 else "120 reviews in a random sample of 120 of the 1,020"
    assert each("[role=status]", "e.innerText") == [stated]
    assert [choose(each, "group", name) for name in small] == [1] * 20
    assert each("[role=status]", "e.innerText") == ["1 review of 1"]


def test_search(show):
    texts = ["👍 A RAT ran by", "Emirates is great", "Crème brûlée in the Straße", "Cafe\u0301 was hot, food cold"]
    texts += ["Hot\nfood", "Fine. " * 2000 + "Security was slow", "这家店的服务很好", "It wasn’t 5.00 (c++)", "Rats!"]
    each = show(page_of(tally_of_texts(texts, ["rat"] * len(texts))))
    each("#search button", "e.click()")
    for query, hits in {
        "rat": ["RAT"],
        "rat*": ["RAT", "Rats"],
        "creme BRULEE strasse": ["Crème", "brûlée", "Straße"],
        "café": ["Cafe\u0301"],
        "hot food": ["hot", "food", "Hot", "food"],
        '"hot food"': ["Hot\nfood"],
        "security": ["Security"],
        "服务": ["服务"],
        "wasn't (c++)": ["wasn’t", "(c++)"],
        "5.0": [],
        "[ \\": [],
    }.items():
        choose(each, "search", query)
        for place in ("blockquote", ".whole"):
            assert each(f"#reviews {place} .hit", "e.textContent") == hits, query


def test_a_review_shows_as_typed(show):
    text = "👍 \u202bהאוכל היה קר (WiFi)\u202c\r\nSecond line"
    tally = tally_of_texts([text])
    tally.add_review(*tally_of([review("👍 fan", "negative", "👎 hums")]).log)
    each = show(page_of(tally))
    each("#search button", "e.click()")
    each("#reviews details", "e.open = true")
    assert each(".whole", "[e.textContent, getComputedStyle(e).direction]")[0] == [text, "rtl"]
    assert each(".whole", "Math.round(e.clientHeight / parseFloat(getComputedStyle(e).lineHeight))") == [2, 1]
    assert each(".whole mark, .whole em", "e.textContent") == ["👍 fan", "hums"]


def test_close_stays_in_view_and_back_closes(show, browser):
    def wait_for(is_open):
        wait(browser, lambda: each("dialog", "[e.open, !!history.state]") == [[is_open] * 2])

    each = show(lounge())
    each("nav li:first-child a", "e.click()")
    browser.find_element("css selector", "#topic-1 .side button").click()
    address, place = browser.current_url, pytest.approx(each("html", "e.scrollTop"), abs=1)
    assert each("#browser", "(e.scrollTop = 1e6, e.scrollTop)")[0] > 1000
    assert 0 < each("#close", "e.getBoundingClientRect().top")[0] < 100
    browser.back()
    wait_for(False)
    browser.forward()
    wait_for(True)
    browser.find_element("id", "close").click()
    wait_for(False)
    wait(browser, lambda: each("html", "e.scrollTop") == place)
    assert browser.current_url == address


def test_it_works_by_keyboard(show, browser):
    from selenium.webdriver import ActionChains, Keys

    def press(*keys):
        ActionChains(browser).send_keys(*keys).perform()
        return each("#matches", "e.textContent")[0]

    each = show(lounge())
    press(Keys.TAB, Keys.ENTER, Keys.TAB)
    assert browser.switch_to.active_element.text == "food"  # past the contents
    each("#search button", "e.focus()")
    assert press(Keys.ENTER) == "160 reviews"
    assert press("Soup") == "160 reviews"
    assert each("#reviews .hit", "e.textContent")[0] == "soup"
    assert press(Keys.TAB * 4, "b") == "80 reviews"
    assert each("#reviews li:first-child summary", "e.textContent") == ["b · May 2024 · 2 stars · whole review"]
    each("#more", "e.focus()")
    press(Keys.ENTER)
    assert len(each("#reviews li", "1")) == 80
    press(Keys.ESCAPE)
    wait(browser, lambda: each("#search button", "e === document.activeElement && !history.state") == [True])


@only_chromium
def test_it_reads_without_scripts_and_in_print(show, browser):
    def visible():
        return browser.find_element("tag name", "body").text

    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        each = show(lounge())
        assert not each("main button", "1")
        unscripted = visible()
    finally:
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    show(lounge())("#search button", "e.click()")
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    try:
        printed = visible()
        assert each("#topic-2 .periods .value", "e.getBoundingClientRect().height && e.textContent") == ["2", "52"]
    finally:
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    for text in (unscripted, printed):
        assert "Complaints about internet rose for b: 100% of reviews in 2024, against 0% before." in text
        assert "Complaints about internet, by year" in text
        assert "The wifi kept dropping" in text
        assert "Search" not in text
