"""Converting once, exporting, and running without torch."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from safetensors.numpy import load_file, save_file

from charas_fast import Example, InputError, Predictor
from charas_fast.engines.int8 import conversion
from tests.engines.test_int8 import pytestmark  # noqa: F401

ASKED = [Example("The fan is loud", "fan")]


@pytest.fixture(autouse=True)
def conversions(tmp_path, monkeypatch, finding_model):
    """The model is in ./model and the cache in ./cache. Lists the conversions."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CHARAS_FAST_CACHE", "cache")
    shutil.copytree(finding_model, "model")
    made, convert = [], conversion.convert
    monkeypatch.setattr(conversion, "convert", lambda source, folder: made.append(source) or convert(source, folder))
    return made


def answer(folder="model"):
    return Predictor.load(folder, engine="int8").predict(ASKED)[0]


def change_weights(change):
    weights = load_file("model/model.safetensors")
    change(weights["classifier.readout.bias"])
    save_file(weights, "model/model.safetensors", {"format": "pt"})


def test_the_cache_follows_the_weights_and_not_the_folder(conversions):
    files, first = sorted(Path("model").iterdir()), answer()
    assert answer() == answer(shutil.copytree("model", "copy")) == first
    assert (len(conversions), sorted(Path("model").iterdir())) == (1, files)
    change_weights(lambda bias: bias.put(0, 99))
    assert (answer().probabilities["negative"], len(conversions)) == (1, 2)


def test_loads_that_race_convert_once(conversions):
    with ThreadPoolExecutor(3) as pool:  # Each takes the lock as a process would, through a file of its own opening.
        first, *others = pool.map(answer, ["model"] * 3)
    assert (others, len(conversions)) == ([first] * 2, 1)


def test_a_cut_cache_is_made_again(conversions):
    first = answer()
    next(Path("cache").rglob("head.first.onnx")).write_bytes(b"cut")
    assert (answer(), len(conversions)) == (first, 2)


def test_a_failed_conversion_leaves_nothing():
    change_weights(lambda bias: bias.put(0, float("nan")))
    with pytest.raises(InputError, match="not all finite"):
        answer()
    assert [folder.name for folder in Path("cache/int8").iterdir() if folder.is_dir()] == ["seen"]


def test_it_runs_with_no_cache_to_write_to(caplog):
    Path("cache").touch()  # Permissions do not bind root.
    assert answer().aspect == "fan"
    assert "converted for this run alone; CHARAS_FAST_CACHE" in caplog.text


def test_an_export_stands_alone(command):
    first = answer()
    assert command("export", "model", "--out", "far/out").status == 0
    shutil.rmtree("cache")
    assert Predictor.load("far/out").predict(ASKED) == [first]
    assert "--overwrite" in command("export", "model", "--out", "far/out").err
    assert command("export", "model", "--out", "far/out", "--overwrite").status == 0
    assert "needs the model that it came from" in command("predict", "far/out", "--text", "A", "--engine", "torch").err

    Path("far/out/notes.txt").touch()
    for taken in ("model", "far/out", "model/config.json"):
        assert "something else" in command("export", "model", "--out", taken, "--overwrite").err
    assert Path("far/out/notes.txt").exists()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("embeddings.npy", lambda data: data[:-1], "embeddings.npy is missing or cut short"),
        ("head.first.onnx", lambda data: bytes(len(data)), "is damaged"),
        ("int8.json", lambda data: data[:50], "int8.json cannot be read"),
        ("int8.json", lambda data: data.replace(b'"format_version": 1', b'"format_version": 9'), "upgrade"),
    ],
)
def test_a_damaged_export_is_named(command, file, change, message):
    command("export", "model", "--out", "out")
    Path("out", file).write_bytes(change(Path("out", file).read_bytes()))
    with pytest.raises(InputError, match=message):
        Predictor.load("out")


COMMANDS = """
import sys
from charas_fast.cli import main
for arguments in (["predict"], ["evaluate", "--json"], ["report"]):
    try:
        main([*arguments, "model", "sample", "--engine", "int8"])
    except SystemExit as stop:
        assert not stop.code
print(*sys.modules)
"""


def test_once_converted_the_commands_import_no_heavy_library():
    answer()
    done = subprocess.run([sys.executable, "-c", COMMANDS], capture_output=True, text=True, check=True)
    lines = done.stdout.splitlines()
    assert {"torch", "transformers", "nltk", "onnx"} & set(lines[-1].split()) == set()
    assert done.stderr.count("Engine: int8") == 3
    assert json.loads(lines[206])["examples"] == 206
    assert "Reviews read" in lines[207]
