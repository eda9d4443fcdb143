"""What is not admitted is refused with its cause, before the model sees it."""

import json
import re
import select
import socket

import pytest

from tests.serve.servers import HEAD, HOST, PATIENCE, in_thread, reply_on, wait_until

FAN = {"text": "A fan, and a fan", "aspect": "fan"}
MALFORMED = [
    ("/find", b"", "not valid JSON"),
    ("/find", b'{"texts": ["a"', "not valid JSON: .* column 15"),
    ("/find", '{"texts": ["é"]}'.encode("latin-1"), "not UTF-8 at byte 12"),
    ("/find", b"[" * 100_000, "nested"),
    ("/find", b'{"texts": [' + b"1" * 5000 + b"]}", "too long a number"),
    ("/find", ["a"], r'as in {"texts": \[...\]}'),
    ("/find", {"texts": "a"}, "an object with a list"),
    ("/find", {"text": ["a"]}, "an object with a list"),
    ("/find", {"texts": ["a"], "topic": ["food"]}, "topic: Extra"),
    *[
        ("/find", {"texts": ["a"], "topics": topics}, r'topics takes \["food"')
        for topics in ("README.md", "a,b", [5], {"a": "b"}, ["a" * 101], [*map(str, range(101))], {"a": ["b"] * 101})
    ],
    ("/find", {"texts": ["a"], "topics": []}, r'names no topic; list some, as in {"topics": \['),
    ("/predict", {"examples": [FAN], "topics": ["a", "A"]}, "^topics names 'A' twice"),
    ("/predict", {"examples": [{"text": "A screen", "start": 2, "end": 5}]}, r"examples\[0\]: .* cuts a word"),
    ("/find", {"texts": ["a", 5]}, r"texts\[1\]: .* string"),
    ("/find", {"texts": ["a", "b\ud800"]}, r"texts\[1\]: .*(?i:unicode)"),
    ("/find", {"texts": ["a"] * 4}, "too many texts in a request: 4, and the limit is 3"),
    ("/find", {"texts": ["a", "é" * 51]}, r"texts\[1\]: too many characters in the text: 51, and the limit is 50"),
    ("/predict", {"examples": [FAN] * 4}, "too many examples"),
    ("/predict", {"examples": [FAN, 5]}, r"examples\[1\]: .* an object or a string"),
    ("/predict", {"examples": [{"aspect": "fan"}]}, r"examples\[0\].text: Field required"),
    ("/predict", {"examples": [FAN | {"start": True, "end": 5}]}, r"examples\[0\].start: .* integer"),
    ("/predict", {"examples": [FAN | {"start": 2}]}, "give both or neither"),
    ("/predict", {"examples": [FAN | {"start": 0, "end": 10**30}]}, "whole number"),
    ("/predict", {"examples": [FAN | {"start": 0, "end": 3}]}, "is not at 0-3, and has 2 mentions"),
    ("/predict", {"examples": [FAN | {"aspect": "a" * 51}]}, "too many characters in the aspect"),
    ("/predict", {"examples": [FAN | {"id": json.loads("[" * 200 + "]" * 200)}]}, "nested"),
    ("/predict", {"examples": [FAN | {"aspect": " "}]}, "has no aspect; .* /find"),
    ("/predict", {"examples": [{"text": "a", "text_pair": "b"}]}, "a text with an aspect"),
]


def test_a_malformed_request_gets_422(predictor, serve):
    client = serve(predictor, max_texts=3, max_characters=50)
    for route, body, cause in MALFORMED:
        reply = client.send(route, body)
        assert reply.status == 422, reply
        assert re.search(cause, reply.body["detail"]), cause
    assert client.metric("batch_texts_count") == 0
    assert client.metric("requests_total", status="422") == len(MALFORMED)
    assert client.find(*["é" * 50] * 3).status == 200


def test_a_large_body_gets_413_however_it_is_sent(predictor, serve):
    client, body = serve(predictor, max_body=100), b'{"texts": ["a"]}'.ljust(100)
    assert client.send("/find", body).status == client.send("/find", iter([body[:9], body[9:]])).status == 200
    with client.begin(b"", length=101) as unsent:
        replies = [reply_on(unsent), client.send("/find", body + b" "), client.send("/find", iter([body, b" "]))]
    assert [(reply.status, "limit of 100 bytes" in reply.body["detail"]) for reply in replies] == [(413, True)] * 3


@pytest.mark.parametrize(("token", "route", "status"), [(None, "/find", 413), ("a", "/find", 401), (None, "/x", 404)])
def test_a_client_that_is_still_sending_learns_why(predictor, serve, token, route, status, monkeypatch):
    monkeypatch.setattr("charas_fast.serve.transport._LINGER_SECONDS", 60)
    assert serve(predictor, token).send(route, b" " * 20_000_000, Connection="close").status == status


def test_a_body_that_stalls_gets_408(predictor, serve):
    with serve(predictor, stall_seconds=0.2).begin(b'{"texts"', length=50) as stalled:
        assert reply_on(stalled).status == 408


@pytest.mark.parametrize("earlier_requests", [0, 1])
def test_headers_that_stall_or_trickle_get_408(predictor, serve, earlier_requests):
    client = serve(predictor, stall_seconds=0.3)
    with client.connect(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n" * earlier_requests) as stalled:
        assert [reply_on(stalled).status for _ in range(earlier_requests)] == [200] * earlier_requests
        stalled.sendall(HEAD)
        refused = reply_on(stalled)
        assert (refused.status, refused.body) == (408, {"detail": "the headers did not arrive within 0.3 seconds"})
        assert stalled.recv(1) == b""
    with client.connect(HEAD + b"Slow: ") as trickling:
        wait_until(lambda: select.select([trickling], [], [], 0)[0] or not trickling.send(b"a"))


def test_a_connection_that_says_nothing_more_is_closed(predictor, serve, monkeypatch):
    monkeypatch.setattr("charas_fast.serve.transport._LINGER_SECONDS", 0)
    client = serve(predictor, max_body=5, stall_seconds=0.2)
    with client.connect(b"") as silent, client.begin(b"", length=9) as refused:
        assert reply_on(refused).status == 413
        client.send("/health")
        refused.sendall(b" ")
        assert (silent.recv(1), refused.recv(1)) == (b"", b"")


def test_a_client_that_does_not_read_cannot_keep_the_server_from_stopping(predictor):
    body = json.dumps({"examples": [FAN | {"id": "a" * 15_000_000}]}).encode()
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.settimeout(PATIENCE)
        with in_thread(predictor, max_body=len(body), stall_seconds=1) as client:  # which asserts that it stops
            deaf.connect((HOST, client.port))
            deaf.sendall(HEAD.replace(b"find", b"predict") + b"Content-Length: %d\r\n\r\n" % len(body) + body)
            assert deaf.recv(12) == b"HTTP/1.1 200"


def test_only_json_is_taken(predictor, serve):
    client, forms = serve(predictor), ["application/x-www-form-urlencoded", "multipart/form-data; boundary=a"]
    for route, body in (("/find", {"texts": ["a"]}), ("/predict", {"examples": [FAN]})):
        for kind in (None, "", "text/plain", "text/plain; application/json", *forms):
            refused = client.send(route, body, **{"Content-Type": kind})
            assert (refused.status, "Content-Type: application/json" in refused.body["detail"]) == (415, True)
        assert client.send(route, body, **{"Content-Type": "Application/JSON ; charset=utf-8"}).status == 200
    with client.connect(b"OPTIONS /find HTTP/1.1\r\nHost: localhost\r\nOrigin: http://a.example\r\n\r\n") as asking:
        assert "access-control-allow-origin" not in reply_on(asking).headers


@pytest.mark.parametrize(
    ("access", "admitted", "refused"),
    [
        (
            {},
            ["localhost", "LocalHost.:80", "app.localhost:1", "127.0.0.1:8000", "[::1]:8000", "192.0.2.1"],
            ["a.example", "localhost.a.example", "127.0.0.1.a.example", "notlocalhost", "a.example@localhost", ""],
        ),
        ({"hosts": ["A.example:443", "charas"]}, ["a.EXAMPLE", "charas:8000", "localhost"], ["b.a.example", ""]),
        ({"token": "a"}, ["a.example"], []),
        ({"token": "a", "hosts": ["a.example"]}, ["a.example", "127.0.0.1"], ["b.example"]),
    ],
)
def test_it_answers_only_to_its_own_names(predictor, serve, access, admitted, refused):
    client = serve(predictor, **access)
    for route, body in (("/find", {"texts": ["a"]}), ("/", None), ("/metrics", None), ("/static/front_page.js", None)):
        statuses = {
            host: client.send(route, body, Host=host, Authorization="Bearer a").status for host in admitted + refused
        }
        assert statuses == dict.fromkeys(admitted, 200) | dict.fromkeys(refused, 403)
    with client.connect(b"GET /health HTTP/1.0\r\n\r\n") as nameless:  # as a load balancer's check may be
        assert reply_on(nameless).status == 200


def test_every_counter_exists_before_its_first_event(predictor, serve):
    counted = serve(predictor).send("/metrics").body
    for route in ("/find", "/predict"):
        assert f'charas_fast_request_seconds_count{{route="{route}"}} 0.0' in counted
        for status in (200, 401, 408, 413, 415, 422, 429, 499, 500):
            assert f'charas_fast_requests_total{{route="{route}",status="{status}"}} 0.0' in counted


def test_the_token_guards_the_model_and_the_metrics(predictor, serve):
    client = serve(predictor, "s3cret")
    wrong = [{}, *({"Authorization": v} for v in ("Bearer", "Bearer s3cre", "Bearer s3crét", "Basic s3cret", "s3cret"))]
    for route, body in (("/find", {"texts": ["a"]}), ("/predict", {"examples": [FAN]}), ("/metrics", None)):
        replies = [client.send(route, body, **headers) for headers in wrong]
        assert {(reply.status, reply.headers["www-authenticate"]) for reply in replies} == {(401, "Bearer")}
        assert client.send(route, body, Authorization="bearer s3cret").status == 200
    assert {client.send(route).status for route in ("/", "/docs", "/openapi.json")} == {200}
    health = {"status": "ok", "engine": "int8", "task": "aspect", "finds_aspects": True, "needs_token": True}
    health |= {"reads_questions": False}
    assert client.send("/health").body == health | {"max_characters": 10_000}


def test_the_api_is_described_and_its_examples_work(predictor, serve):
    client = serve(predictor)
    api = client.send("/openapi.json").body
    schemas = api["components"]["schemas"]
    assert set(api["paths"]) == {"/find", "/predict", "/health", "/metrics"}
    assert set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(api))) == set(schemas)
    for route, name in (("/find", "FindRequest"), ("/predict", "PredictRequest")):
        assert name in json.dumps(api["paths"][route]["post"]["requestBody"])
        assert client.send(route, schemas[name]["examples"][0]).status == 200


def test_the_pages_load_only_what_the_server_has(predictor, serve):
    client = serve(predictor)
    for page in map(client.send, ("/", "/docs")):
        links = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', page.body)
        assert len(links) >= 2
        assert "://" not in page.body
        assert {client.send(f"/{link}").status for link in links} == {200}
        assert page.headers["content-security-policy"].startswith("default-src 'self'")
