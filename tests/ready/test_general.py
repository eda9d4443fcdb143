"""The name `general`, from its first use on."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

from charas_fast import CharAsCBert, CharAsProcessor, Example, InputError, Predictor, train
from charas_fast.engines.int8.support import machine_problem
from charas_fast.ready import resolve
from charas_fast.ready.assembly import describe
from charas_fast.ready.packing import pack
from charas_fast.ready.shipment import EARLIER
from tests.ready.hub import ENCODER, REVISION
from tests.stand_ins import in_chunks_of

pytestmark = pytest.mark.usefixtures("general")
needs_int8 = pytest.mark.skipif(bool(machine_problem()), reason=str(machine_problem()))

ASKED, MARKED = [Example("The fan is loud", "fan")], "The [B-ASP]fan[E-ASP] is loud"


def test_it_answers_as_the_trained_model_does(trained):
    ours, theirs = (Predictor.load(model, engine="torch").predict(ASKED)[0] for model in ("general", trained))
    assert ours.probabilities == pytest.approx(theirs.probabilities, abs=2e-3)
    model, processor = CharAsCBert.from_pretrained("general"), CharAsProcessor.from_pretrained("general")
    shares = model(**processor(ASKED)).logits.softmax(1)[0].tolist()
    assert shares == pytest.approx(list(ours.probabilities.values()), abs=1e-5)


@needs_int8
@pytest.mark.parametrize(
    ("has_gpu", "options", "engine"),
    [(False, {}, "int8"), (True, {}, "torch"), (False, {"precision": "bf16"}, "torch")],
)
def test_its_engine_is_auto(monkeypatch, has_gpu, options, engine):
    monkeypatch.setattr("charas_fast.engines.choice._has_accelerator", lambda: has_gpu)
    assert Predictor.load("general", **options).engine.name == engine


def test_a_new_model_has_its_encoder_by_default(sample):
    folder = train(sample[:60], "new", freeze_encoder=True, epochs=1, head_size=40, device="cpu").folder
    new, ready = (CharAsCBert.from_pretrained(model).encoder.state_dict() for model in (folder, "general"))
    assert all(weights.equal(ready[name]) for name, weights in new.items())
    assert "over the encoder `general`" in (folder / "README.md").read_text(encoding="utf-8")


def test_a_folder_of_that_name_wins(saved_model, hub):
    Path("general").mkdir()
    with pytest.raises(InputError, match="hides the ready model"):
        Predictor.load("general")
    shutil.copytree(saved_model, "general", dirs_exist_ok=True)
    predictor = Predictor.load("general")
    assert (predictor.engine.name, predictor.finds_aspects, hub.asked) == ("torch", False, [])


@needs_int8
def test_every_command_takes_it(command):
    assert json.loads(command("predict", "general", "--text", MARKED).out)["aspect"] == "fan"
    assert json.loads(command("evaluate", "general", "sample", "--json").out)["examples"] == 206
    assert json.loads(command("explain", "general", "--text", MARKED, "--json").out)["aspect"] == "fan"
    assert len(command("mine", "sample", "--encoder", "general", "--size", 3).out.splitlines()) == 3
    assert command("report", "general", "sample", "--engine", "torch").status == 0
    assert "general" in Path("report.html").read_text(encoding="utf-8")
    assert command("export", "general", "--out", "out").status == 0
    assert Predictor.load("out").predict(ASKED) == Predictor.load("general", engine="int8").predict(ASKED)


def test_offline_it_says_what_to_do_and_later_needs_no_network(hub, command):
    hub.is_online = False
    done = command("predict", "general", "--text", MARKED)
    assert done.status == 1
    assert all(part in done.err for part in (ENCODER, "Connect to the internet", "charas-fast export"))
    assert not [entry for entry in Path("cache/ready").iterdir() if entry.is_dir()]
    assert "not yet assembled" in describe()
    hub.is_online = True
    with pytest.raises(InputError, match="no connection"):
        CharAsCBert.from_pretrained("general", local_files_only=True)
    folder = resolve("general")
    hub.is_online = False
    assert resolve("general") == folder
    assert describe().endswith(folder)


def test_first_uses_that_race_assemble_once(hub):
    with ThreadPoolExecutor(4) as pool:  # Each takes the lock as a process would, through a file of its own opening.
        folders = set(pool.map(resolve, ["general"] * 4))
    assert (len(folders), hub.asked.count("model.safetensors")) == (1, 1)


def test_the_cache_follows_the_weights_and_not_the_card(trained):
    first = resolve("general")
    Path("shipped/README.md").write_text("A card.")
    assert resolve("general") == first
    pack(
        trained,
        ENCODER,
        REVISION,
        "shipped",
        limit=sum(file.stat().st_size for file in Path("shipped").iterdir()) + 10_000,
    )
    assert resolve("general") != first


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_a_damaged_cache_is_made_again(name):
    whole = (file := Path(resolve("general"), name)).read_bytes()
    file.with_name("new").write_bytes(whole[:-50] + b"?" * 50)
    file.with_name("new").replace(file)
    assert Path(resolve("general"), name).read_bytes() == whole


def test_with_no_cache_to_write_to_it_is_assembled_once_a_run(hub, caplog):
    Path("cache").touch()  # Permissions do not bind root.
    assert Predictor.load("general", engine="torch").finds_aspects
    assert (hub.asked.count("model.safetensors"), caplog.text.count("assembled for this run alone")) == (1, 1)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("hub/model.safetensors", "is damaged; delete it"),
        ("shipped/model.safetensors.gz", "install charas-fast again"),
        ("shipped/manifest.json", "install charas-fast again"),
    ],
)
def test_a_damaged_source_is_named(file, message):
    Path(file).write_bytes(Path(file).read_bytes()[:-50] + b"?" * 50)
    with pytest.raises(InputError, match=f"{Path(file).name}.*{message}"):
        resolve("general")


LATER_START = """
import pathlib, sys
from charas_fast import Predictor
from charas_fast.ready import shipment
shipment.FOLDER = pathlib.Path("shipped")
print(Predictor.load("general", device="cpu").engine.name, *sys.modules)
"""


@needs_int8
def test_a_later_start_imports_neither_torch_nor_the_hub():
    Predictor.load("general", device="cpu")
    engine, *modules = subprocess.check_output([sys.executable, "-c", LATER_START], text=True).split()
    assert (engine, {"torch", "transformers", "huggingface_hub"} & set(modules)) == ("int8", set())


def test_it_names_no_folder_of_whoever_trained_it(hub_encoder):
    assert str(hub_encoder) not in Path(resolve("general"), "config.json").read_text()


@pytest.fixture
def upgrade(trained, monkeypatch):
    """The ready model becomes another, and the one so far is that of release 0.1.0."""

    def to_other_weights():
        monkeypatch.setitem(EARLIER, "general@0.1.0", Path(resolve("general")).parent.name)
        size = sum(file.stat().st_size for file in Path("shipped").iterdir())
        pack(trained, ENCODER, REVISION, "shipped", limit=size + 10_000)
        assert resolve("general") != resolve("general@0.1.0")

    return to_other_weights


def test_an_earlier_model_that_the_cache_lacks_says_how_to_get_it():
    with pytest.raises(InputError, match=r"does not hold it.*with release 0\.1\.0"):
        Predictor.load("general@0.1.0")


@pytest.mark.usefixtures("fresh_process")
@pytest.mark.parametrize("is_first_release", [True, False])
@pytest.mark.parametrize(
    "how", [{"start_from": "general"}, {"encoder": "general", "freeze_encoder": True, "head_size": 20}]
)
def test_a_stopped_run_never_goes_on_from_other_weights(sample, upgrade, monkeypatch, how, is_first_release):
    def run(out, **more):
        train(sample[:40], out, epochs=2, device="cpu", precision="fp32", **how, **more)
        return json.loads(Path(out, "training.json").read_text())["losses"]

    def stop(epoch, _):
        if epoch["epoch"] == 2:
            raise KeyboardInterrupt

    whole = run("whole")
    with monkeypatch.context() as patch:
        patch.setattr("charas_fast.training.run._announce", stop)
        with pytest.raises(KeyboardInterrupt):
            run("stopped")
    upgrade()
    if not is_first_release:
        with pytest.raises(InputError, match="general has changed"):
            run("stopped", resume=True)
        return
    record = json.loads((file := Path("stopped/.unfinished/training.json")).read_text())
    file.write_text(json.dumps({name: own for name, own in record.items() if name != "format_version"}))
    assert run("stopped", resume=True) == pytest.approx(whole, rel=1e-6)


def test_a_job_that_the_first_release_stopped_goes_on_with_its_model(command, upgrade, monkeypatch):
    Path("texts.txt").write_text("".join(f"The fan {number} is loud\n" for number in range(6)))
    in_chunks_of(monkeypatch, 2)
    command("predict", "general", "texts.txt", "--out", "whole.jsonl")
    with monkeypatch.context() as patch:
        patch.setattr("charas_fast.jobs.resuming.JobFolder.seal", Mock(side_effect=KeyboardInterrupt))
        command("predict", "general", "texts.txt", "--out", "stopped.jsonl", "--resume")
    (file,) = Path().glob(".stopped*/job.json")
    file.write_text(json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k != "format_version"}))
    upgrade()
    assert "Going on from" in command("predict", "general", "texts.txt", "--out", "stopped.jsonl", "--resume").err
    assert Path("stopped.jsonl").read_text() == Path("whole.jsonl").read_text()
