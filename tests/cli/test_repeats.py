"""No value of a repeated option is lost in silence."""

import json

import pytest
import typer

from charas_fast.cli.app import app

COMMANDS = typer.main.get_command(app).commands
SINGLE = [
    (name, option.opts[0])
    for name, command in COMMANDS.items()
    for option in command.params
    if option.param_type_name == "option" and not option.multiple and not option.is_flag
]


def test_every_option_of_every_command(command):
    assert len(SINGLE) > 50
    for name, flag in SINGLE:
        done = command(name, flag, "a", flag, "b", "--help")
        refused = done.status == 2 and f"{flag} takes one value" in done.err
        assert refused or f"{flag} is given 2 times; the last one stands" in done.err, (name, flag)
        assert refused or flag not in ("--by", "--synonyms", "--sheet", "--valid", "--test", "--out"), (name, flag)


def test_opposite_flags_are_warned_of(command):
    assert "the last one stands" in command("predict", "--by-sentence", "--whole-texts", "--help").err
    assert not command("predict", "--overwrite", "--overwrite", "--text", "--out", "--text", "--out", "--help").err


@pytest.mark.parametrize("name", ["predict", "report"])
def test_aspects_add_up(command, saved_model, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = command(name, saved_model, "-", "--aspects", "fan,lid", "--aspects", "key", stdin="A fan, a lid and a key")
    if name == "predict":
        assert [json.loads(line)["aspect"] for line in done.out.splitlines()] == ["fan", "lid", "key"]
    else:
        assert "Mentions: 3." in done.out
