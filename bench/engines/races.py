"""The int8 engine and its peers, taking turns on the same work: text in, labels out."""

import gc
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import torch

from bench.engines import workloads
from bench.engines.peers import RUNTIMES, Peer, Setting, agreement, sort_by_pieces
from bench.jobs import forget_words
from bench.records import Row
from bench.report.engine_tables import OURS
from bench.timing import seconds
from charas_fast import Example, Predictor, read_examples
from charas_fast.engines.choice import read_settings

Timer = Callable[[], float]


@dataclass
class Race:
    model: str
    threads: int
    work: Path

    @cached_property
    def config(self) -> dict[str, Any]:
        return read_settings(self.model)["encoder_config"]

    @property
    def encoder(self) -> str:
        return self.config["_name_or_path"]

    @property
    def name(self) -> str:
        """The model's, in the tables."""
        return self.model if self.model == "general" else "MiniLM" if self.is_small else "bert-base"

    @property
    def is_small(self) -> bool:
        return self.config["hidden_size"] < 768

    @property
    def rounds(self) -> int:
        return 3 if self.is_small else 2

    def sentences(self) -> Row:
        examples = workloads.restaurant(2 if self.is_small else 4)
        asked, texts = workloads.pairs(examples), list(dict.fromkeys(example.text for example in examples))
        peers = self._tuned(asked)
        timers = {OURS: partial(self._time, examples)} | _timers(peers, asked)
        others = {"torch engine": partial(self._time, examples, "torch")} | _timers(peers, texts, ", each text once")
        row = self._race(timers | others) | _about(examples, peers)
        cosines = {name: agreement(peer, self.encoder) for name, peer in peers.items()}
        return row | {"cosines": cosines}

    def reviews(self) -> Row:
        examples = workloads.whole_reviews(24 if self.is_small else 48)
        whole, by_sentence = workloads.pairs(examples), workloads.pairs(examples, by_sentence=True)
        peers = self._tuned(whole)
        timers = {OURS: partial(self._time, examples)} | _timers(peers, whole)
        timers |= _timers(self._tuned(by_sentence), by_sentence, ", sentences")
        return self._race(timers) | _about(examples, peers)

    def latency(self) -> Row:
        """Each contender has a run of texts to itself, so that its weights are as warm as a server's would be."""
        examples = workloads.short_texts(100 if self.is_small else 40)

        def typical(predict: Callable[[Any], object], asked: Sequence[Any]) -> float:
            return median(seconds(partial(predict, [one])) for one in asked)

        timers: dict[str, Timer] = {OURS: lambda: typical(self._load().predict, examples)}
        for name in RUNTIMES:
            choices = [Peer(name, self.encoder, self.work, Setting(1, 1, threads)) for threads in {1, self.threads}]
            peer = min(choices, key=lambda peer: typical(peer.predict, workloads.pairs(examples[:15])))
            timers[name] = partial(typical, peer.predict, workloads.pairs(examples))
        timers["torch engine"] = lambda: typical(self._load("torch").predict, examples)
        return self._race(timers) | {"texts": len(examples)}

    def _race(self, timers: Mapping[str, Timer]) -> Row:
        """Each contender's best round: on a shared machine, noise only ever adds time."""
        times = defaultdict(list)
        for _ in range(self.rounds):
            for name, timer in timers.items():
                times[name].append(timer())
        return {
            "seconds": {name: min(rounds) for name, rounds in times.items()},
            "slowest_seconds": {name: max(rounds) for name, rounds in times.items()},
        }

    def _load(self, engine: str = "int8") -> Predictor:
        """Ready, and with none of the texts or words to come in any cache."""
        torch.set_num_threads(self.threads)
        with mock.patch.dict(os.environ, OMP_NUM_THREADS=str(self.threads)):
            predictor = Predictor.load(self.model, engine=engine, device="cpu")
        predictor.predict(read_examples("sample")[:1])
        forget_words()
        gc.freeze()  # or each full collection would walk the objects of all the libraries that the race has loaded
        return predictor

    def _time(self, examples: Sequence[Example], engine: str = "int8") -> float:
        return seconds(partial(self._load(engine).predict, examples))

    def _tuned(self, asked: Sequence[tuple[str, str]]) -> dict[str, Peer]:
        """Each runtime at its best batch size and use of the threads.

        They are tried on two runs of the sorted pairs, a short and a long, so that they pad as much as in the race.
        """
        count, sizes = (128, (4, 16, 32, 64, 128)) if self.is_small else (16, (2, 8, 16))
        count = min(count, len(asked) // 4)
        ranked = sort_by_pieces(self.encoder, asked)
        sample = [pair for at in (len(asked) // 4, 3 * len(asked) // 4) for pair in ranked[at - count // 2 :][:count]]
        uses, best = {(1, self.threads), (self.threads, 1)}, {}
        for name in RUNTIMES:
            peers, tried = {use: Peer(name, self.encoder, self.work, Setting(1, *use)) for use in uses}, []
            for use, size in product(uses, (size for size in sizes if size <= count)):
                peers[use].setting = Setting(size, *use)
                peers[use].predict(sample[:2])
                tried.append((seconds(partial(peers[use].predict, sample)), size, use))
            _, size, use = min(tried)
            best[name], peers[use].setting = peers[use], Setting(size, *use)
        return best


def _timers(peers: Mapping[str, Peer], asked: Sequence[Any], suffix: str = "") -> dict[str, Timer]:
    return {name + suffix: partial(seconds, partial(peer.predict, asked)) for name, peer in peers.items()}


def _about(examples: Sequence[Example], peers: Mapping[str, Peer]) -> Row:
    settings = {name: peer.setting._asdict() for name, peer in peers.items()}
    return {"aspects": len(examples), "texts": len({example.text for example in examples}), "settings": settings}
