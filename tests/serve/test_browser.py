"""The server's two pages in a real browser, mostly under a path of a real reverse proxy."""

import json
import re
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from charas_fast import Predictor
from tests.reporting.test_browser import MARKUP, browser  # noqa: F401
from tests.serve.servers import EXPORTED, HELD, HOST, as_process, behind_nginx, in_thread, wait_until

pytestmark = pytest.mark.slow

REVIEW = f"😀😀 The {MARKUP} is tasty but dear.\nToo small."
PREFIX, CONTROL = "/tools/reviews/", "\ue009"
# The page's ten seconds become one or two. Its last resort, after minutes, is left as it is.
HURRIED = """
window.healthChecks = 0;
const [later, every] = [setTimeout, setInterval];
window.setTimeout = (act, wait) => later(act, wait > 10000 ? wait : wait / 5);
window.setInterval = (act, wait) => every(() => (healthChecks++, act()), wait / 10);
"""


class Page:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def open(self, client, route="", width=1280):
        self.home = f"http://{HOST}:{client.port}{client.prefix}"
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        for kind in ("performance", "browser"):
            self.driver.get_log(kind)
        self.driver.get(self.home + route)

    def each(self, selector, value="e.textContent"):
        return self.run(f"return [...document.querySelectorAll(arguments[0])].map(e => {value})", selector)

    def click(self, selector):
        wait_until(lambda: self.each(f"{selector}:enabled"))
        self.driver.find_element("css selector", selector).click()

    def analyse(self, **fields):
        for name, value in fields.items():  # The driver cannot type an emoji.
            self.run("document.getElementById(arguments[0]).value = arguments[1]", name, value)
        self.click("#send")
        self.await_answer()

    def await_answer(self):
        wait_until(lambda: self.each("#send", "e.ariaDisabled") == ["false"])

    @property
    def status(self):
        return self.each("#status", "e.innerText")[0]

    def accessible(self):
        nodes = self.driver.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
        return [node for node in nodes if not node["ignored"]]

    def live_regions(self):
        """What a screen reader is given: each one's role, its urgency and its words."""
        nodes = self.accessible()

        def words(region):
            return "".join(node["name"]["value"] for node in nodes if node.get("parentId") == region["nodeId"])

        settings = [(node, one) for node in nodes for one in node.get("properties", ()) if one["name"] == "live"]
        return [(node["role"]["value"], one["value"]["value"], words(node)) for node, one in settings]

    def check_that_it_kept_to_itself(self):
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
        urls = [one["request"]["url"] for one in sent if one["documentURL"].startswith(self.home)]
        assert urls
        assert [url for url in urls if not url.startswith((self.home, "data:"))] == []
        assert self.driver.get_log("browser") == []


@pytest.fixture
def page(browser):  # noqa: F811
    return Page(browser)


@pytest.fixture
def proxied(tmp_path):
    def start(client, more=""):
        passing = f"proxy_pass http://{HOST}:{client.port}/; proxy_set_header Host $http_host;"
        proxy = proxies.enter_context(behind_nginx(tmp_path, f"location {PREFIX} {{ {passing} }} {more}"))
        return proxy._replace(prefix=PREFIX)

    with ExitStack() as proxies:
        yield start


@pytest.fixture
def answer_with(monkeypatch):
    """Make the server give these rows for each text."""

    def give(rows_of):
        def rows(_, parts):
            return [(True, rows_of(text)) for answers in parts for text in answers.questions.texts]

        monkeypatch.setattr("charas_fast.serve.bodies._rows", rows)

    return give


def said(text, aspect, label, opinion, after=0):
    def place(words):
        return {"start": (at := words and text.index(words, after)), "end": words and at + len(words)}

    row = {"text": text, "aspect": aspect, **place(aspect), "topic": MARKUP, "label": label}
    return row | {"opinions": [{"text": opinion, **place(opinion)}], "probabilities": {label: 0.9}}


def test_a_question_is_offered_to_a_model_that_reads_one_and_a_request_is_marked(page, predictor, serve):
    page.open(serve(predictor))
    page.analyse(text="The soup.")
    assert page.each("#question-field", "e.hidden") == [True]
    page.open(serve(Predictor.load(EXPORTED.with_name("int8_format_3"))))
    for question, label in (("What was good?", "positive"), ("What was bad?", "negative")):
        page.analyse(text="The soup.", question=question)
        assert page.status == f"1 result: soup, {label}."
    page.analyse(text="The soup is cold. More staff.", question="")
    assert ["a request" in row for row in page.each("#rows tr")] == [False, True]


@pytest.mark.parametrize("width", [360, 1280])
def test_a_review_is_marked_and_stays_text(page, predictor, serve, proxied, answer_with, width):
    rows = [(MARKUP, "positive", "tasty"), (MARKUP, "negative", "dear"), (None, MARKUP, "Too small")]
    answer_with(lambda text: [said(text, *row) for row in rows])
    page.open(proxied(serve(predictor)), width=width)
    page.analyse(text=REVIEW)
    assert page.each("#marked") == [REVIEW]
    assert page.each("#marked mark", "[e.textContent, e.className.trim()]") == [
        [MARKUP, "aspect mixed"],
        ["tasty", "opinion positive"],
        ["dear", "opinion negative"],
        ["Too small", "opinion"],
    ]
    assert page.each("#rows tr:last-child td") == ["(nothing named)", MARKUP, f"{MARKUP} 90%", "Too small"]
    headings = [node["name"]["value"] for node in page.accessible() if node["role"]["value"] == "columnheader"]
    assert headings == page.each("th", "e.offsetWidth && e.innerText") == ["Aspect", "Topic", "Label", "Because of"]
    assert (page.each("main img, main script"), page.driver.title) == ([], "charas-fast")
    assert page.each("html, .card", "e.scrollWidth - e.clientWidth") == [0, 0, 0]
    page.check_that_it_kept_to_itself()


def test_a_result_is_announced_and_the_focus_stays(page, predictor, serve, proxied, answer_with):
    answer_with(lambda text: [said(text, "fan", "negative", "loud"), said(text, None, "negative", "Dear")])
    page.open(proxied(serve(predictor)))
    # A region is read out only if it was in the tree before it changed.
    assert page.live_regions() == [("status", "polite", "")]
    page.analyse(text="The fan is loud. Dear.")
    assert page.live_regions() == [("status", "polite", "2 results: fan, negative; “Dear”, negative.")]
    assert page.run("return document.activeElement.id") == "send"


def test_a_paste_is_not_joined_to_the_sample(page, predictor, serve, proxied):
    page.open(proxied(serve(predictor)))
    page.driver.find_element("id", "text").send_keys("My own review", CONTROL, "a", "x")
    assert page.each("#text", "e.value") == [""]
    page.click("#sample")
    page.await_answer()
    assert page.each("#marked")[0].startswith("The screen")
    page.driver.find_element("id", "text").send_keys(CONTROL, "v")
    assert page.each("#text, #sample", "[e.value, e.hidden]") == [["My own review", False], ["", True]]


def test_a_review_of_5000_words_is_answered_whole(page, predictor, serve, proxied, answer_with):
    def fans(text):
        return [said(text, found[0], "negative", "loud", found.start()) for found in re.finditer(r"fan\d+", text)]

    answer_with(fans)
    page.open(proxied(serve(predictor)))
    page.analyse(text=(review := "".join(f"😀 The fan{at} is loud, as it was before too. " for at in range(500))))
    assert page.each("#marked") == [review]
    assert page.each("#marked mark") == [words for at in range(500) for words in (f"fan{at}", "loud")]
    page.analyse(text="Fine. " + "word " * 5000)
    limit = "a sentence of the review has 25,000 characters, and this server reads up to 10,000. Shorten it"
    assert (page.status, page.each("#answer", "e.hidden")) == (f"No answer: {limit}.", [True])


def test_notes_are_shown(page, predictor, serve, proxied, answer_with):
    def rows(text):
        unread = {"text": text, "aspect": None, "label": None, "opinions": None, "probabilities": None, "note": note}
        return [said(text, "fan", "negative", "loud") if "fan" in text else unread]

    note = f"not English {MARKUP}"
    answer_with(rows)
    page.open(proxied(serve(predictor, max_characters=30)))
    page.analyse(text="El personal fue muy grosero.")
    assert (page.status, page.each("#answer", "e.hidden")) == (f"No answer: {note}.", [True])
    page.analyse(text="El personal fue muy grosero. The fan is loud.")
    assert page.status == f"1 result: fan, negative.\nPart of the review has no answer: {note}."
    assert page.each("#marked mark") == ["fan", "loud"]


def test_it_asks_for_the_token_even_of_a_server_that_had_none(page, predictor, serve, proxied):
    with in_thread(predictor) as first:
        page.open(proxied(first))
        page.analyse(text="The fan is loud")
        assert page.each("#token-field, #answer", "e.hidden") == [True, False]
    serve(predictor, "hush", port=first.port)
    for token, cause in {"": "this server needs a token", "a": "the token is wrong", "€": "the token is wrong"}.items():
        page.analyse(token=token)
        assert (page.status, page.run("return document.activeElement.id")) == (f"No answer: {cause}.", "token")
    page.analyse(token="hush")
    assert page.each("#token-field, #answer", "e.hidden") == [False, False]


@pytest.mark.parametrize(("has_proxy", "cause"), [(False, "cannot be reached"), (True, "not answering its proxy")])
def test_a_stopped_server_is_named_and_the_page_recovers(page, predictor, serve, proxied, has_proxy, cause):
    with in_thread(predictor) as first:
        page.open(proxied(first) if has_proxy else first)
    page.analyse(text="The fan is loud")
    assert cause in page.status
    serve(predictor, port=first.port)
    page.analyse()
    assert page.each("#answer", "e.hidden") == [False]


@pytest.mark.usefixtures("predictor")
def test_a_frozen_server_ends_the_wait(page, proxied):
    command = [sys.executable, "-c", HELD, "serve", EXPORTED, "--port", 0]
    with as_process(command, stdin=subprocess.PIPE) as (process, client, _):
        page.open(proxied(client))
        page.run(HURRIED)
        page.run("document.getElementById('text').value = 'wait'")
        page.click("#send")
        client.await_queue(1)
        wait_until(lambda: page.run("return healthChecks") > 3)
        assert page.status == "Reading…"  # A server that is only busy is waited for.
        process.send_signal(signal.SIGSTOP)
        page.await_answer()
        assert page.status == "No answer: the server has stopped answering. Try again later."
        page.analyse()  # and one that was frozen before
        assert page.status == "No answer: the server has stopped answering. Try again later."


@pytest.mark.parametrize(
    ("route", "reply", "cause"),
    [
        ("find", "return 413", "too long for this server"),
        ("find", "return 429", "the server is busy"),
        ("find", "return 504", "not answering its proxy (status 504)"),
        ("find", "return 200 '<h1>Sign in</h1>'", "you may have to sign in"),
        ("health", "return 200 'null'", "you may have to sign in"),
        ("health", "return 401", "you may have to sign in"),
    ],
)
def test_a_proxys_own_reply_is_explained(page, predictor, serve, proxied, route, reply, cause):
    page.open(proxied(serve(predictor), f"location = {PREFIX}{route} {{ {reply}; }}"))
    page.analyse(text="The fan is loud")
    assert cause in page.status
    assert page.each("#token-field", "e.hidden") == [True]


def test_an_address_without_its_slash_is_explained(page, predictor, serve, proxied):
    client = serve(predictor)
    proxy = proxied(client, f"location = {PREFIX[:-1]} {{ proxy_pass http://{HOST}:{client.port}/; }}")
    for address, is_told in ((PREFIX[:-1], True), (PREFIX, False)):
        page.driver.get(f"http://{HOST}:{proxy.port}{address}")
        assert ("does not end with a slash" in page.each("body", "e.innerText")[0]) == is_told


def test_a_model_that_cannot_find_asks_for_the_aspect(page, saved_model, serve, proxied):
    page.open(proxied(serve(Predictor.load(saved_model))))
    page.analyse(text="The fan is loud", aspect="fan")
    assert (page.each("#aspect-field", "e.hidden"), page.each("#marked mark")) == ([False], ["fan"])
    page.analyse(aspect="price")
    assert page.status == "No answer: the aspect is not a word of the text."
    page.analyse(text="A fan. " * 2000)
    assert page.status.startswith("No answer: the review has 14,000 characters")


@pytest.mark.parametrize(("has_proxy", "route"), [(False, "docs"), (True, "docs"), (True, "docs/")])
def test_the_api_page_works_without_a_network(page, predictor, serve, proxied, has_proxy, route):
    page.open(proxied(serve(predictor)) if has_proxy else serve(predictor), route)
    for button in (".opblock-summary-control", ".try-out__btn", ".execute"):
        page.click(button)
    wait_until(lambda: page.each(".live-responses-table .response"))
    assert page.each(".live-responses-table .response .response-col_status") == ["200"]
    page.check_that_it_kept_to_itself()
