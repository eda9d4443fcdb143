"""The routes, and the way of a request through them."""

import asyncio
import logging
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.requests import ClientDisconnect

from charas_fast import __version__
from charas_fast.engines.protocol import ModelTraits
from charas_fast.errors import InputError
from charas_fast.inference.answers import Answers
from charas_fast.inference.predictor import Predictor
from charas_fast.inference.questions import Questions
from charas_fast.serve import bodies, schemas, transport
from charas_fast.serve.admission import Access, Limits
from charas_fast.serve.batching import Batcher, QueueFull

logger = logging.getLogger(__name__)

Read = Callable[[bytes, ModelTraits, Limits], bodies.Asked]
Write = Callable[[Predictor, bodies.Asked, Sequence[Answers], Limits], bytes]

_STATIC = Path(__file__).with_name("static")
_TOPIC_SETS = 16  # those last given with requests, which are kept ready
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_SCHEMA = "#/components/schemas/{model}"
_GUARDED: dict[str, Any] = {"security": [{"token": []}, {}]}
_REFUSALS = {
    401: "The server needs a token, and this is not it.",
    408: "The body took too long to arrive.",
    413: "The body is too large.",
    415: "The body is not declared as application/json.",
    422: "The body is malformed, is over a limit, is not what the model judges, or has too large an answer.",
    429: "The queue is full. Try again after Retry-After.",
}


class _Metrics:
    """For Prometheus."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("charas_fast_requests", "Requests.", ["route", "status"], registry=registry)
        self.seconds = Histogram(
            "charas_fast_request_seconds", "Time to an answer.", ["route"], buckets=_SECONDS, registry=registry
        )
        self.batch_texts = Histogram(
            "charas_fast_batch_texts",
            "Texts answered by one call of the model.",
            buckets=[2**power for power in range(9)],
            registry=registry,
        )
        self.queue = Gauge("charas_fast_queue_places", "Places taken in the queue.", registry=registry)
        for route in ("/find", "/predict"):  # A rate cannot be taken of a series that begins with its first event.
            self.seconds.labels(route)
            for status in (200, *_REFUSALS, 499, 500):
                self.requests.labels(route, status)


class _Model:
    """The model under one set of topics. They are made ready in a request's turn, on the model's thread."""

    def __init__(self, service: "_Service", topics: bodies.Topics) -> None:
        self._service, self._topics = service, topics
        self.predictor = service.predictor  # until its first questions

    def __call__(self, questions: Questions) -> Answers:
        if topics := self._topics:
            self.predictor, self._topics = self._service.with_topics(topics), ()
        return self._service.ask(self.predictor, questions)


class _Service:
    def __init__(self, predictors: Sequence[Predictor], limits: Limits, token: str | None) -> None:
        predictor = predictors[0]
        self.predictor, self._limits, self._token = predictor, limits, token
        # With several cores, one batch is prepared or decoded while another is computed.
        lanes = min(predictor.engine.threads, 2) if predictor.engine.takes_batches_at_once else 1
        self._idle = deque(own.engine for own in [*predictors] * lanes)  # one for each lane, the longest idle first
        self._batcher, self.metrics = Batcher(limits.max_queue, len(self._idle)), _Metrics()
        self._model_for = lru_cache(_TOPIC_SETS)(partial(_Model, self))
        self.metrics.queue.set_function(lambda: self._batcher.places_taken)
        self._latest = predictor

    async def respond(self, request: Request, route: str, read: Read, write: Write) -> Response:
        began = time.perf_counter()
        try:
            response = await self._answered(request, read, write)
            self.metrics.seconds.labels(route).observe(time.perf_counter() - began)
        except Exception as error:
            response = transport.refusal_response(_as_refusal(error))
        self.metrics.requests.labels(route, response.status_code).inc()
        return response

    async def _answered(self, request: Request, read: Read, write: Write) -> Response:
        transport.check_bearer(request, self._token)
        transport.check_json(request)
        self._batcher.check_room()  # before the body, so that a refusal is cheap
        asked = read(await transport.read_body(request, self._limits), self.predictor.engine.traits, self._limits)
        model = self._model_for(asked.topics)
        answers = await transport.unless_abandoned(request, self._batcher.answer(model, asked.questions))
        written = partial(write, model.predictor, asked, answers, self._limits)
        # The rows of a long request take long enough to hold up the others.
        body = await asyncio.to_thread(written) if len(answers) > 1 else written()
        return Response(body, media_type="application/json")

    def with_topics(self, topics: bodies.Topics) -> Predictor:
        """A predictor that has topics passes its word vectors on, which are most of their time and memory."""
        self._latest = made = self._latest.with_topics(dict(topics))
        return made

    def ask(self, predictor: Predictor, questions: Questions) -> Answers:
        engine = self._idle.popleft()
        try:
            (answers,) = replace(predictor.pipeline, engine=engine).answer([questions])
        finally:
            self._idle.append(engine)
        self.metrics.batch_texts.observe(len(questions))
        return answers


def make_app(predictors: Sequence[Predictor], limits: Limits, access: Access) -> FastAPI:
    """The predictors are one model on different devices, which take batches in turn. The first has the topics."""
    engine = predictors[0].engine
    service, traits, token = _Service(predictors, limits, access.token), engine.traits, access.token
    # Every link is relative, so that a proxy can put the server under any path.
    app = FastAPIOffline(None, None, title="charas-fast", version=__version__, static_url="/swagger")
    app.servers, app.router.redirect_slashes = [{"url": "."}], False
    app.add_middleware(transport.HostCheck, access=access)
    app.add_middleware(transport.Lingering)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.post("/find", **_described(schemas.FindRequest, schemas.FindAnswer))
    async def find(request: Request) -> Response:
        """Find each text's aspects and opinions, and judge them."""
        return await service.respond(request, "/find", bodies.texts_to_search, bodies.found_body)

    @app.post("/predict", **_described(schemas.PredictRequest, schemas.PredictAnswer))
    async def predict(request: Request) -> Response:
        """Judge given aspects; or whole texts or pairs, with a model for those."""
        return await service.respond(request, "/predict", bodies.examples_to_judge, bodies.judged_body)

    @app.get("/health")
    async def health() -> schemas.Health:
        """Answers once the model is loaded, however full the queue is. It needs no token."""
        return schemas.Health(
            engine=engine.name,
            task=traits.task,
            finds_aspects=traits.finds_aspects,
            reads_questions=traits.reads_questions,
            needs_token=bool(token),
            max_characters=limits.max_characters,
        )

    @app.get("/metrics", response_class=Response, openapi_extra=_GUARDED)
    async def metrics(request: Request) -> Response:
        """Counts and timings, for Prometheus."""
        transport.check_bearer(request, token)
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(service.metrics.registry), media_type=media_type)

    @app.get("/", include_in_schema=False)
    async def front_page() -> Response:
        return FileResponse(_STATIC / "front_page.html")

    @app.get("/docs", include_in_schema=False)
    async def api_page() -> Response:
        """FastAPI's own loads its scripts from a CDN, and Swagger's validator would be sent the server's address."""
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="The API of charas-fast",
            swagger_js_url="swagger/swagger-ui-bundle.js",
            swagger_css_url="swagger/swagger-ui.css",
            swagger_favicon_url="data:,",
            swagger_ui_parameters={"validatorUrl": None},
        )

    @app.get("/docs/", include_in_schema=False)
    async def to_api_page() -> Response:
        return RedirectResponse("../docs")

    # The routes read their own bodies, after the token and the queue are checked, so FastAPI has not seen these.
    shapes: list[Any] = [(schemas.FindRequest, "validation"), (schemas.PredictRequest, "validation")]
    described = app.openapi()
    described["components"]["schemas"] |= models_json_schema(shapes, ref_template=_SCHEMA)[1]["$defs"]
    described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    app.openapi = lambda: described  # type: ignore[method-assign]
    return app


def _described(body: type[BaseModel], answered: type[BaseModel]) -> dict[str, Any]:
    content = {"application/json": {"schema": {"$ref": _SCHEMA.format(model=body.__name__)}}}
    return {
        "response_model": answered,
        "responses": {status: {"model": schemas.Refusal, "description": why} for status, why in _REFUSALS.items()},
        "openapi_extra": {"requestBody": {"required": True, "content": content}, **_GUARDED},
    }


def _as_refusal(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, InputError):
        return HTTPException(422, str(error))
    if isinstance(error, QueueFull):
        return HTTPException(429, str(error), {"Retry-After": "1"})
    if isinstance(error, ClientDisconnect):
        return HTTPException(499, "the client has left")  # nginx's code; only the metrics see it
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()  # Its message may quote a text.
    logger.error("a request failed with %s\n%s", type(error).__name__, frames)
    return HTTPException(500, f"the request failed with {type(error).__name__}; the server's log says where")
