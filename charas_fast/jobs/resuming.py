"""What a job that can be resumed keeps beside its output. A kill at any moment leaves it usable.

`job.json` says what the job is, and once the output is whole, gives its checksum. `parts/` goes when the job ends.
"""

import gzip
import json
import logging
import shutil
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from charas_fast import __version__, migrations
from charas_fast.arguments import argument
from charas_fast.checksums import checksum
from charas_fast.data.example import Example, quote
from charas_fast.data.ingest import Reader
from charas_fast.engines.choice import choose_engine, fast_precision, model_files
from charas_fast.engines.protocol import ModelTraits
from charas_fast.errors import InputError
from charas_fast.inference.answers import Answers
from charas_fast.inference.questions import Questions
from charas_fast.storage import digest, hidden_beside, locked, replacing, sync
from charas_fast.text.arrays import Groups, as_ranges

logger = logging.getLogger(__name__)

JobRecord = dict[str, Any]

_DECISIVE = ("release", "input", "model", "options")  # of a record


class ModelChoice(NamedTuple):
    """What `Predictor.load` is given."""

    path: str
    device: str | None = None
    batch_size: int | None = None
    precision: str | None = None
    by_sentence: bool | None = None
    engine: str | None = None

    def checksums(self) -> dict[str, str]:
        return {file.name: checksum(file) for file in model_files(self.path)}


class JobFolder:
    def __init__(self, out: Path) -> None:
        self.out, self.path = out, hidden_beside(out.resolve(), "job")
        self._record, self._parts, self._lock = self.path / "job.json", self.path / "parts", self.path / "lock"

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Hold the folder for this run alone. The system releases the lock if the process is killed."""
        refusal = f"another run is writing {self.out}; wait for it, or choose another {argument('out')}"
        with self._saving():  # The parts hold the answers, and an output that is being replaced may be private.
            self.path.mkdir(0o700 if self.out.exists() else 0o777, exist_ok=True)
        try:
            with locked(self._lock, refusal=refusal) as failure:
                if failure:
                    raise InputError(f"cannot save in {self.path}: {failure.strerror}") from failure
                yield
        finally:
            with suppress(OSError):  # A run that saved nothing leaves nothing.
                self.path.rmdir()

    def read_record(self) -> JobRecord | None:
        """None if it is missing or damaged."""
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            record = json.loads(self._record.read_bytes())
            return {**record, **{name: dict(record[name]) for name in ("model", "options")}}
        return None

    def write_record(self, record: JobRecord) -> None:
        self._write(self._record, json.dumps(record, indent=1).encode() + b"\n")

    def count_parts(self) -> int:
        return sum(1 for _ in self._parts.glob("*.json.gz"))

    def read_part(self, number: int) -> Any:
        """None if it was never saved, or fails gzip's checksum."""
        try:
            return json.loads(gzip.decompress(self._part(number).read_bytes()))
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError):
            logger.warning("%s is damaged, so its rows are answered again", self._part(number))
        except FileNotFoundError:
            pass
        return None

    def write_part(self, number: int, content: Any) -> None:
        self._write(self._part(number), gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 1))

    def seal(self, record: JobRecord, draft: Path) -> None:
        """Note a whole output before it takes its place, so that there is no moment at which it is a stranger's."""
        sync(draft)
        self.write_record({**record, "output": checksum(draft)})

    def holds_output(self, record: JobRecord) -> bool:
        return "output" in record and self.out.is_file() and record["output"] == checksum(self.out)

    def drop_parts(self) -> None:
        sync(self.path.parent)  # A power cut must not undo the output's arrival, and keep this.
        with self._saving(), suppress(FileNotFoundError):
            shutil.rmtree(self._parts)

    def clear(self) -> None:
        self.drop_parts()
        for file in (self._record, self._record.with_name("draft")):
            file.unlink(missing_ok=True)

    def _part(self, number: int) -> Path:
        return self._parts / f"{number:06}.json.gz"

    def _write(self, file: Path, content: bytes) -> None:
        with self._saving():
            file.parent.mkdir(exist_ok=True)
            with replacing(file, file.with_name("draft")) as draft:
                draft.write_bytes(content)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot save in {self.path}: {error.strerror or error}") from error


class SavedParts:
    """Saves each chunk's answers, and gives them back in a later run, in place of the model.

    A later run reads the input from its top, so its rows, warnings and totals are made by the code that makes an
    unbroken run's. `job` stands for all that decides the answers.
    """

    def __init__(self, folder: JobFolder, job: JobRecord, traits: ModelTraits) -> None:
        self._folder, self._job, self._traits = folder, digest({name: job[name] for name in _DECISIVE}), traits
        self._count = 0
        self._to_save: deque[tuple[int, str] | None] = deque()  # for each chunk that is on its way

    def recall(self, questions: Questions) -> Answers | None:
        """The saved answers of the job's next chunk."""
        self._count += 1
        places = [at for at, note in enumerate(questions.notes) if not note]
        each = ((questions.asked[at], questions.prompts[at]) for at in places)
        examples = [
            migrations.HashedExample(Example(own, question=prompt) if type(own) is str else own) for own, prompt in each
        ]
        asked = digest((self._job, examples))  # The input may have been edited under an earlier run, and put back.
        if (part := self._folder.read_part(self._count)) and part["asked"] == asked:
            self._to_save.append(None)
            return self._restored(questions, migrations.job_part(part, places))
        self._to_save.append((self._count, asked))
        return None

    def saving(self, chunks: Iterable[Answers]) -> Iterator[Answers]:
        for answers in chunks:
            if place := self._to_save.popleft():
                arrays = {name: getattr(answers, name).tolist() for name in ("sources", "spans", "probabilities")}
                opinions = answers.opinions and [own.tolist() for own in answers.opinions]
                requests = None if answers.requests is None else answers.requests.tolist()
                found = {"opinions": opinions, "topics": answers.topics, "requests": requests}
                self._folder.write_part(place[0], {"asked": place[1], **arrays, **found})
            yield answers

    def _restored(self, questions: Questions, part: Mapping[str, Any]) -> Answers:
        labels, sources, (spans, offsets) = (
            self._traits.labels,
            np.array(part["sources"], np.int64),
            part["opinions"] or ([], []),
        )
        shares = np.array(part["probabilities"]).reshape(-1, len(labels))
        opinions = Groups(as_ranges(spans), np.array(offsets, np.int64)) if self._traits.finds_opinions else None
        requests = np.array(part["requests"], bool) if self._traits.finds_requests else None
        found = opinions, part["topics"], requests
        return Answers(questions, labels, sources, as_ranges(part["spans"]), shares.argmax(1), shares, *found)


def describe_job(model: ModelChoice, rows: Reader, asked: Mapping[str, Any]) -> JobRecord:
    """The input and the model are known by their content, so either may be moved. `asked` has the other options."""
    how, precision = rows.options, model.precision or fast_precision(model.device)
    engine = choose_engine(model.path, model.engine or "auto", model.device, precision)
    options = {name: value for name, value in model._asdict().items() if name != "path"}
    options |= {"engine": engine, "precision": precision, **asked}
    options |= {"columns": dict(sorted(how.columns.items())) or None, "sheet": how.sheet, "encoding": how.encoding}
    options |= {"layout": rows.layout.key, "skip_bad_rows": how.skip_bad_rows, "question": how.question}
    record = {
        "format_version": 2,
        "release": __version__,
        "input": rows.source.sha256(),
        "model": model.checksums(),
        "options": options,
    }
    return dict(json.loads(json.dumps(record)))


def list_changes(old: JobRecord, new: JobRecord) -> list[str]:
    changes = []
    if old.get("release") != new["release"] and not migrations.is_first_job_format(old):
        changes.append(f"charas-fast was release {old.get('release')}, and is {new['release']}")
    if old.get("input") != new["input"]:
        changes.append("the input has changed")
    if files := _differing(old["model"], new["model"]):
        changes.append(f"the model has changed, in {', '.join(files[:3])}" + ", ..." * (len(files) > 3))
    for name in _differing(old["options"], new["options"]):
        was, now = (_shown(record["options"].get(name)) for record in (old, new))
        changes.append(f"{argument(name)} has changed" if was == now else f"{argument(name)} was {was}, and is {now}")
    return changes


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Order counts within a value: of two topics that fit as well, the first is taken."""
    return [name for name in {**old, **new} if json.dumps(old.get(name)) != json.dumps(new.get(name))]


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "not given" if value is None else quote(value)
