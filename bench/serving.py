"""What the server costs beside `Predictor.find`, and how it bears too much load. Use an idle Linux machine.

    python -m bench.serving general speed overload

Both sides run on int8, pinned to the same cores. The rows join this machine's file in results/serving/.
"""

import argparse
import asyncio
import http.client
import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from statistics import fmean, median

import aiohttp
import numpy as np

from bench import records
from bench.reviews import made_up_reviews
from bench.timing import seconds
from charas_fast import Predictor

CLIENTS, ROUNDS, TIMES_THE_LOAD = 32, 3, 5
_LIBRARIES = ("onnxruntime", "fastapi", "uvicorn")
_CORES = sorted(os.sched_getaffinity(0))
_HOST, _WARM_UP, _PATIENCE_SECONDS = "127.0.0.1", 2 * CLIENTS, 120


@contextmanager
def pinned(cores: Sequence[int]) -> Iterator[None]:
    """This thread, and the threads and processes that it starts."""
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, usual)


@contextmanager
def served(model: str, cores: int) -> Iterator[int]:
    """The command's port. Its clients run on the other cores, or on the same ones if there are no others."""
    os.environ["OMP_NUM_THREADS"] = str(cores)
    command = [sys.executable, "-m", "charas_fast", "serve", model, "--engine", "int8", "--port", "0"]
    with pinned(_CORES[:cores]):
        server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    with server, pinned(_CORES[cores:] or _CORES):
        try:
            for line in server.stderr or ():
                if line.startswith("Listening"):
                    yield int(line.rpartition(":")[2])
                    break
                print(line, end="", file=sys.stderr)
        finally:
            server.terminate()
            print(server.communicate()[1], end="", file=sys.stderr)
    if server.returncode:
        raise SystemExit(f"the server ended with status {server.returncode}")


def session_at(port: int) -> aiohttp.ClientSession:
    timeout = aiohttp.ClientTimeout(_PATIENCE_SECONDS)
    return aiohttp.ClientSession(f"http://{_HOST}:{port}", connector=aiohttp.TCPConnector(limit=0), timeout=timeout)


async def crowd(port: int, reviews: Sequence[str]) -> dict[str, list[records.Row]]:
    """Each review's rows. A client sends its next review as soon as it has an answer."""
    waiting, rows = iter(reviews), dict[str, list[records.Row]]()

    async def client() -> None:
        for review in waiting:
            async with session.post("/find", json={"texts": [review]}, raise_for_status=True) as response:
                (rows[review],) = (await response.json())["results"]

    async with session_at(port) as session:
        await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return rows


def measure_speed(model: str, cores: int, count: int) -> records.Row:
    """The two sides take turns on the same reviews, which neither has seen. Their answers must be equal."""
    reviews, times = made_up_reviews(_WARM_UP + (ROUNDS + 1) * count), defaultdict(list)
    with served(model, cores) as port:
        predictor = Predictor.load(model, engine="int8")
        predictor.find(reviews[:_WARM_UP])
        asyncio.run(crowd(port, reviews[:_WARM_UP]))
        *rounds, lone = (reviews[at : at + count] for at in range(_WARM_UP, len(reviews), count))
        for texts in rounds:
            began = time.perf_counter()
            with pinned(_CORES[:cores]):
                found = predictor.find(texts)
            between, rows = time.perf_counter(), asyncio.run(crowd(port, texts))
            times["bulk"].append(between - began)
            times["server"].append(time.perf_counter() - between)
            for text, own in zip(texts, found, strict=True):
                if [row["probabilities"] for row in rows[text]] != [one.probabilities for one in own]:
                    raise SystemExit(f"the server's answer differs for {text!r}")
        with pinned(_CORES[:cores]), closing(http.client.HTTPConnection(_HOST, port)) as connection:
            pairs = [(seconds(partial(predictor.find, [t])), seconds(partial(_find, connection, t))) for t in lone]
    return {
        "cores": cores,
        "has_spare_cores": cores < len(_CORES),
        "words": fmean(len(text.split()) for text in reviews),
        "reviews": ROUNDS * count,
        "per_second": {side: count / median(spent) for side, spent in times.items()},
        "lone_seconds": median(direct for direct, _ in pairs),
        "added_seconds": median(through - direct for direct, through in pairs),
    }


def _find(connection: http.client.HTTPConnection, text: str) -> object:
    connection.request("POST", "/find", json.dumps({"texts": [text]}).encode(), {"Content-Type": "application/json"})
    return json.load(connection.getresponse())["results"]


async def flood(port: int, reviews: Sequence[str], rate: float) -> records.Row:
    """A request for each review, on time whether or not the earlier ones have been answered."""
    waits: dict[str, list[float]] = defaultdict(list)
    length, began = len(reviews) / rate, time.perf_counter()

    async def send(review: str, due: float) -> None:
        try:
            async with session.post("/find", json={"texts": [review]}) as response:
                await response.json()
                outcome = {200: "answered", 429: "refused"}.get(response.status, "failed")
        except (aiohttp.ClientError, asyncio.TimeoutError):
            outcome = "failed"
        waits[outcome].append(time.perf_counter() - due)

    async def memory(due: float) -> float:
        await asyncio.sleep(due - time.perf_counter())
        async with session.get("/metrics") as response:
            return float(re.findall("^process_resident_memory_bytes (.*)", await response.text(), re.M)[0])

    async with session_at(port) as session:
        readings, sent = asyncio.gather(*(memory(began + length * at / 5) for at in range(6))), []
        for at, review in enumerate(reviews):
            await asyncio.sleep((due := began + at / rate) - time.perf_counter())
            sent.append(asyncio.create_task(send(review, due)))
        resident = await readings
        await asyncio.gather(*sent)
    return {
        "seconds": length,
        "sent": len(sent),
        "counts": {outcome: len(waits[outcome]) for outcome in ("answered", "refused", "failed")},
        "answered_per_second": len(waits["answered"]) / (time.perf_counter() - began),
        "median_seconds": {outcome: median(own) for outcome, own in waits.items() if own},
        "p99_seconds": {outcome: float(np.percentile(own, 99)) for outcome, own in waits.items() if own},
        "resident_bytes": resident,
    }


def measure_overload(model: str, count: int, length: float) -> records.Row:
    """On one core, with the default limits. What it can hold is what 32 patient clients get."""
    with served(model, 1) as port:
        first = made_up_reviews(_WARM_UP + count)
        asyncio.run(crowd(port, first[:_WARM_UP]))
        held = count / seconds(lambda: asyncio.run(crowd(port, first[_WARM_UP:])))
        reviews = made_up_reviews(len(first) + round(TIMES_THE_LOAD * held * length))[len(first) :]
        return {"held_per_second": held, **asyncio.run(flood(port, reviews, TIMES_THE_LOAD * held))}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.serving", description=__doc__)
    parser.add_argument("model")
    parser.add_argument("measures", nargs="+", choices=["speed", "overload"])
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2], help="for speed")
    parser.add_argument("--reviews", type=int, default=200, help="in a round, and sent alone")
    parser.add_argument("--seconds", type=float, default=60, help="of overload")
    options = parser.parse_args()
    if max(options.cores) > len(_CORES):
        parser.error(f"this machine has {len(_CORES)} cores; lower --cores")
    for name in options.measures:
        if name == "speed":
            rows = {f"speed/{cores}": measure_speed(options.model, cores, options.reviews) for cores in options.cores}
        else:
            rows = {"overload": measure_overload(options.model, options.reviews, options.seconds)}
        print(f"{name}: saved in {records.save(rows, 'cpu', records.RESULTS / 'serving', _LIBRARIES)}")


if __name__ == "__main__":
    main()
