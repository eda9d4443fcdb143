import json
from dataclasses import replace

import pytest

from bench.accuracy import grid
from bench.accuracy.__main__ import main
from bench.accuracy.experiment import FILE, OURS, Experiment, load_runs
from charas_fast.training import run
from charas_fast.training.recipe import Recipe
from tests.cli.runs import write


def test_the_search_reads_no_test_data():
    assert [experiment.tests for experiment in grid.experiments("search")] == [()] * len(grid.PARTS["search"])


def test_every_saved_run_is_in_the_grid_once():
    planned = {experiment for part in grid.PARTS for experiment in grid.experiments(part)}
    assert set(load_runs()) <= planned
    assert len(load_runs()) == len(FILE.read_text().splitlines())


@pytest.mark.parametrize("model", [OURS, "LSTM"])
def test_a_stopped_run_continues_and_a_finished_one_is_not_repeated(
    model, encoder, sample, tmp_path, monkeypatch, fresh_process
):
    data = str(write(tmp_path / "small.jsonl", sample[:40]))
    first = Experiment(model, data, Recipe(encoder, head_size=20, epochs=2, precision="fp32", device="cpu"), (data,))
    monkeypatch.setitem(grid.PARTS, "search", {"one": [first, replace(first, recipe=replace(first.recipe, seed=1))]})

    def rows(name):
        main(["search", "--seeds", "0", "--results", str(tmp_path / name), "--work", str(tmp_path / "work")])
        return [json.loads(line) for line in (tmp_path / name).read_text().splitlines()]

    def stop_in_the_second(epoch, _):
        if epoch["epoch"] == 2:
            raise KeyboardInterrupt

    (whole,) = rows("whole")
    assert Experiment.of(whole) == first
    assert whole["test"][data]["examples"] == 40
    assert rows("whole") == [whole]
    with monkeypatch.context() as patched:
        patched.setattr(run, "_announce", stop_in_the_second)
        with pytest.raises(KeyboardInterrupt):
            rows("stopped")
    (resumed,) = rows("stopped")
    assert resumed["cpu_seconds"] is None
    assert (resumed["valid"], resumed["test"]) == (whole["valid"], whole["test"])
