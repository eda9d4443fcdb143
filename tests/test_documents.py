"""The examples and the manual's Python snippets run, and its links lead somewhere."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from tests.isolated import CHECKOUT

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_a_pages_snippets_run_in_order(page, encoder, finding_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()
    Path("runs/demo").symlink_to(finding_model)
    Path("reviews.csv").write_text("text,aspect,label\nThe fan is loud,fan,negative\nA fine screen,screen,positive\n")
    scope = {}
    for snippet in snippets(page):
        exec(compile(snippet.replace(MINILM, encoder), str(page), "exec"), scope)
    assert len(scope) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize("script", ["swap_under_trainer", "fast_route"])
def test_a_training_example_learns(script, tmp_path, monkeypatch, capsys, fresh_process):
    monkeypatch.setattr(sys, "argv", [script, MINILM, str(tmp_path)])
    runpy.run_path(str(CHECKOUT / "examples" / f"{script}.py"))
    assert (
        float(re.findall(r"^accuracy: (.*)", capsys.readouterr().out, re.M)[-1]) > 0.5
    )  # The commonest label gets 0.41.


def test_the_layers_example_learns(capsys):
    runpy.run_path(str(CHECKOUT / "examples" / "layers_in_your_model.py"))
    losses = [float(loss) for loss in re.findall(r"loss (.*)", capsys.readouterr().out)]
    assert losses[-1] < losses[0] / 2
