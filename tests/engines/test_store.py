"""Converting once, exporting, and running without torch."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from safetensors.numpy import load_file, save_file

from charas_fast import Example, InputError, Predictor
from charas_fast.engines.choice import export
from charas_fast.engines.int8 import conversion
from tests.engines.test_int8 import pytestmark  # noqa: F401
from tests.tiny import zero_second_half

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


def test_other_files_in_the_folder_do_not_convert_it_again(conversions):
    first = answer()
    Path("model/answers.json").write_text("[]")
    Path("model/notes.txt").symlink_to("gone")
    assert (answer(), len(conversions)) == (first, 1)


def test_weights_saved_during_a_conversion_are_not_kept_under_the_old_key(monkeypatch):
    shutil.copytree("model", "backup")
    convert = conversion.convert

    def overtaken(source, folder):
        change_weights(lambda bias: bias.put(0, 99))
        convert(source, folder)

    with monkeypatch.context() as patch:
        patch.setattr(conversion, "convert", overtaken)
        with pytest.raises(InputError, match="changed while"):
            answer()
    assert answer("backup").probabilities["negative"] < 1


def test_a_package_that_only_converting_needs_is_named(monkeypatch):
    for name in ("conversion", "quantising"):
        monkeypatch.delitem(sys.modules, f"charas_fast.engines.int8.{name}")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match="needs the package onnx"):
        answer()


def test_a_cut_cache_is_made_again(conversions):
    first = answer()
    next(Path("cache").rglob("head.first.onnx")).write_bytes(b"cut")
    assert (answer(), len(conversions)) == (first, 2)


def test_a_damaged_cache_is_made_again(conversions):
    first = answer()
    zero_second_half(next(Path("cache").rglob("embeddings.npy")))
    assert (answer(), len(conversions)) == (first, 2)


def test_the_cache_drops_what_was_used_longest_ago(conversions, monkeypatch):
    def entries():
        return {file.parent for file in Path("cache/int8").glob("*/int8.json")}

    def convert_another(name):
        before = entries()
        change_weights(lambda bias: bias.put(0, len(conversions)))
        answer(shutil.copytree("model", name))
        return (entries() - before).pop()

    first, second = convert_another("a"), convert_another("b")
    monkeypatch.setattr("charas_fast.cache.MOST_BYTES", 2.5 * sum(file.stat().st_size for file in first.iterdir()))
    (draft := first.with_name(f".{'0' * 32}.partial")).mkdir()
    (other := first.with_name("notes")).mkdir()
    for seconds, folder in enumerate([other, draft, first, second]):
        os.utime(folder, (seconds, seconds))
    answer("a")
    third = convert_another("c")
    assert (entries(), draft.exists(), other.exists()) == ({first, third}, False, True)
    assert {convert_another("d"), first, third} == entries()  # Those of the last hour may be in use.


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


@pytest.mark.parametrize("out", ["missing/../model", "missing/.."])
def test_a_path_through_a_missing_folder_is_checked_where_it_leads(out):
    with pytest.raises(InputError, match="something else"):
        export("model", out)
    assert Path("model/config.json").exists()


def test_an_export_spares_what_came_while_it_converted(monkeypatch):
    convert = conversion.convert
    monkeypatch.setattr(conversion, "convert", lambda *paths: (shutil.copytree("model", "out"), convert(*paths)))
    with pytest.raises(InputError, match="something else"):
        export("model", "out")
    assert Path("out/config.json").exists()


def test_an_export_fills_a_folder_and_does_not_replace_it(tmp_path, monkeypatch):
    first = answer()
    Path("out").mkdir()
    Path("link").symlink_to("out")
    monkeypatch.setenv("CHARAS_FAST_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir("out")
    export("../model", ".")
    running = Predictor.load(".")
    Path("encoder.9.merge.onnx").touch()  # of a deeper model
    export("../model", "../link", overwrite=True)
    export(".", ".", overwrite=True)
    assert [answer(".")] == running.predict(ASKED) == [first]
    assert not [*Path().glob(".*"), *Path().glob("encoder.9.*")]


def test_exports_that_race_leave_a_whole_model(monkeypatch):
    first, copy = answer(), shutil.copyfile
    monkeypatch.setattr(shutil, "copyfile", lambda *paths: (copy(*paths), time.sleep(0.01)))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda wait: (time.sleep(wait), export("model", "out", overwrite=True)), [0, 0.04, 0.08]))
    assert answer("out") == first


def test_an_export_that_cannot_run_names_its_source(monkeypatch):
    export("model", "out")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"onnxruntime is not installed.*the model that out was exported from"):
        Predictor.load("out")


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("embeddings.npy", lambda data: data[:-1], "embeddings.npy is missing or cut short"),
        ("head.first.onnx", lambda data: bytes(len(data)), "is damaged"),
        ("embeddings.npy", lambda data: data[:-64] + bytes(64), "embeddings.npy does not match its checksum"),
        ("int8.json", lambda data: data.replace(b'"crc32"', b'"other"'), "checksums cannot be compared"),
        ("int8.json", lambda data: data.replace(b'_version": 3', b'_version": 1'), "format 1, .* export the model"),
        ("int8.json", lambda data: data[:50], "int8.json cannot be read"),
        ("int8.json", lambda data: data.replace(b'"format_version": ', b'"format_version": 9'), "upgrade"),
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


WATCHED_IMPORT = """
import os, sys
del os.environ["ORT_DISABLE_TELEMETRY"]
os.environ["CHARAS_FAST_ISA"] = "baseline"
def watch(event, details):
    if event == "import" and details[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"])
sys.addaudithook(watch)
from charas_fast import Predictor
Predictor.load("model", engine="int8")
"""


def test_onnx_runtimes_telemetry_is_off_before_its_import():
    answer()
    assert set(subprocess.check_output([sys.executable, "-c", WATCHED_IMPORT], text=True).split()) == {"1"}


def test_once_converted_the_commands_import_no_heavy_library():
    answer()
    done = subprocess.run([sys.executable, "-c", COMMANDS], capture_output=True, text=True, check=True)
    lines = done.stdout.splitlines()
    assert {"torch", "transformers", "nltk", "onnx"} & set(lines[-1].split()) == set()
    assert done.stderr.count("Engine: int8") == 3
    assert json.loads(lines[206])["examples"] == 206
    assert "Reviews read" in lines[207]
