"""The door from Ray Data: `Predictor.annotate` on each block of some files, in a pool of workers."""

import io
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
from pyarrow import compute, fs

from charas_fast.arguments import argument
from charas_fast.data.example import quote
from charas_fast.data.rows import BadRow, make_row
from charas_fast.data.source import open_stream
from charas_fast.data.tables.cells import check_nesting, is_blank
from charas_fast.data.tables.json_lines import entries
from charas_fast.data.tables.json_objects import Entry
from charas_fast.data.writers.arrow_columns import ColumnTypes, batches_of
from charas_fast.errors import InputError, first_line
from charas_fast.inference.annotation import checked_cells, names_column
from charas_fast.inference.predictor import Predictor
from charas_fast.inference.questions import FIELDS, split_terms
from charas_fast.topics.files import TopicsLike, read_topics

_DONE = "_SUCCESS"  # Spark's name, which readers of Parquet pass over
# About half a minute's work for a core. At Ray's own 128 MB, a lost block costs an hour, and a small job has one.
_BLOCK_BYTES = 1 << 20
_BLOCKS_A_WORKER = 16  # at least, so that the workers of a small job finish together
_FILE_ROWS = 100_000
_MOST_CORES_A_GPU = 8
_NO_CORE = {"num_cpus": 0}  # for reading and writing: the workers may hold them all, and the job would wait for ever
_JSON_LINES = {".jsonl", ".ndjson", ".json"}
_FAULT, _GIVEN_TEXT = "\0fault", "\0text"  # columns that only a worker sees
_WITHOUT_GPU = {"engine": "torch", "device": "cpu", "precision": "fp32"}


def annotate_on_ray(
    model: str | os.PathLike[str],
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    engine: str | None = None,
    device: str = "cpu",
    batch_size: int | None = None,
    precision: str | None = None,
    by_sentence: bool | None = None,
    topics: TopicsLike | None = None,
    aspects: str | Iterable[str] | None = None,
    question: str | None = None,
    **options: Any,
) -> None:
    """Run `Predictor.annotate` on the cluster that `ray.init` has joined. Every node must see the three paths.

    Args:
        model: a folder or a name, which each worker loads once.
        data: a Parquet or JSON Lines file, or a folder of one kind: a path, or a URI such as `s3://bucket/reviews`.
        out: a new or empty folder for the Parquet files. It gets a file `_SUCCESS` once they are all there.
        workers: how many there are; by default, one for each of the cluster's cores, or with "cuda", for each GPU.
        engine: as for `Predictor.load`.
        device: "cpu" or "cuda".
        batch_size: as for `Predictor.load`.
        precision: as for `Predictor.load`.
        by_sentence: as for `Predictor.load`.
        topics: as for `Predictor.annotate`.
        aspects: as for `Predictor.annotate`.
        question: what all the texts answer, or the name of a column of questions, as for `Predictor.annotate`.
        options: its other arguments, such as `text="review"`.
    """
    if device not in ("cpu", "cuda"):
        raise InputError(f'{argument("device")} is "cpu" or "cuda", not {quote(device)}; Ray gives each worker its GPU')
    if workers is not None and (type(workers) is not int or workers < 1):
        raise InputError(f"{argument('workers')} must be a whole number from 1 up, not {quote(workers)}")
    if not isinstance(question, str | None):
        raise InputError(f"{argument('question')} takes one question or a column's name, not {quote(question)}")
    (source_system, source), (target_system, target) = _located(data), _located(out)
    files = _input_files(source_system, source)
    if _files(target_system, target):
        raise InputError(f"{out} is not a new or empty folder; choose another {argument('out')}, or delete it")
    ray, on_gpu = _joined_ray(), device == "cuda"
    workers = workers or int(ray.cluster_resources().get("GPU" if on_gpu else "CPU", 0))
    if not workers:
        raise InputError(
            f"the cluster has no {'GPU' if on_gpu else 'CPU'}; if it will grow, give {argument('workers')}"
        )

    # Workers have another current folder.
    model = Path(model).absolute() if Path(model).is_dir() else model
    topics = None if topics is None else read_topics(topics)
    options |= {"aspects": None if aspects is None else split_terms(aspects), "question": question}
    loading: dict[str, Any] = {"engine": engine, "device": device, "precision": precision}
    loading |= {"batch_size": batch_size, "by_sentence": by_sentence}

    # A wrong model or column shows here, and not in every worker. This machine may have no GPU.
    needs_gpu = on_gpu and engine in (None, "auto", "torch")
    trial = Predictor.load(model, **(loading | _WITHOUT_GPU if needs_gpu else loading))
    rows = _read(ray, source_system, files, workers, options)
    schema = _first_pass(rows, data, options)
    _annotate(trial, schema.empty_table(), options)
    del trial

    cores = _cores_a_gpu(ray) if on_gpu else 1
    answers = rows.map_batches(
        _Worker,
        fn_constructor_args=(partial(Predictor.load, model, **loading), cores, topics, schema, options),
        compute=ray.data.ActorPoolStrategy(size=workers),
        batch_format="pyarrow",
        batch_size=2048 if on_gpu else None,  # For a GPU, Ray wants a number.
        num_cpus=cores,
        num_gpus=int(on_gpu),  # Ray then shows each worker its own GPU, and no other.
    )
    answers.write_parquet(
        target,
        filesystem=target_system,
        min_rows_per_file=_FILE_ROWS,
        concurrency=workers,
        ray_remote_args={**_NO_CORE},
    )
    target_system.open_output_stream(f"{target}/{_DONE}").close()


def _cores_a_gpu(ray: Any) -> int:
    """One core cannot prepare texts as fast as a GPU reads them. The poorest node decides, so every GPU is used."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]
    share = min((int(node.get("CPU", 0) // node["GPU"]) for node in nodes), default=1)
    return max(1, min(share, _MOST_CORES_A_GPU))


class _Worker:
    def __init__(
        self,
        load: Callable[[], Predictor],
        cores: int,
        topics: TopicsLike | None,
        schema: pa.Schema,
        options: dict[str, Any],
    ) -> None:
        os.environ["OMP_NUM_THREADS"] = str(cores)  # whatever the node's shell said
        predictor = load()
        self._predictor = predictor.with_topics(topics) if topics else predictor
        self._no_rows, self._options = schema.empty_table(), options

    def __call__(self, block: pa.Table) -> pa.Table:
        with_all_columns = pa.concat_tables([self._no_rows, block], promote_options="permissive")
        return _annotate(self._predictor, with_all_columns, self._options)


def _annotate(predictor: Predictor, block: pa.Table, options: dict[str, Any]) -> pa.Table:
    """A line of JSON that was skipped is not judged, and has its fault for a note."""
    if _FAULT not in block.schema.names:
        return predictor.annotate(block, **options)
    at = block.schema.get_field_index(options.get("text", "text"))  # Its name stays, since that may be the question.
    sound = block.set_column(at, block.field(at), compute.if_else(block[_FAULT].is_null(), block[at], None))
    answers = predictor.annotate(sound.append_column(_GIVEN_TEXT, block[at]), **options)
    answers = answers.set_column(at, answers.field(at), answers[_GIVEN_TEXT])
    notes = compute.coalesce(answers[_FAULT], answers["note"])
    return answers.drop_columns([_FAULT, _GIVEN_TEXT, "note"]).append_column("note", notes)


def _read(ray: Any, system: Any, files: list[str], workers: int, options: dict[str, Any]) -> Any:
    """Given their folder, Ray would also read the hidden files of its subfolders, such as a writer's drafts."""
    context = ray.data.DataContext.get_current().copy()
    context.use_datasource_v2 = False  # Its listing of files always reserves a core.
    context.target_max_block_size = _BLOCK_BYTES
    tasks = {"concurrency": min(workers, len(files)), **_NO_CORE}
    blocks = {"override_num_blocks": _BLOCKS_A_WORKER * workers}
    with ray.data.DataContext.current(context):
        if _suffix(files[0]) == ".parquet":
            return ray.data.read_parquet(files, filesystem=system, file_extensions=None, **tasks, **blocks)
        # Ray's reader of JSON guesses types from the first rows, and loses what does not fit them.
        surveys = _each_file(ray, system, files, partial(_json_survey, options), **tasks)
        names, schema = _json_columns(surveys.iter_rows(), options)
        return _each_file(ray, system, files, partial(_json_blocks, options, names, schema), **tasks, **blocks)


def _each_file(ray: Any, system: Any, files: list[str], read: Callable[..., Iterable[pa.Table]], **options: Any) -> Any:
    """A data set of the tables that `read(system, file)` yields."""
    from ray.data.block import BlockMetadata

    sizes = [one.size for one in system.get_file_info(files)]

    class Files(ray.data.Datasource):
        def estimate_inmemory_data_size(self) -> int:
            return sum(sizes)

        def get_read_tasks(self, *_: Any, **__: Any) -> list[Any]:
            about = partial(BlockMetadata, num_rows=None, exec_stats=None)
            return [
                ray.data.ReadTask(partial(read, system, file), about(size_bytes=size, input_files=(file,)))
                for file, size in zip(files, sizes, strict=True)
            ]

    return ray.data.read_datasource(Files(), **options)


def _json_rows(options: dict[str, Any], system: Any, file: str) -> Iterator[dict[str, Any]]:
    """Each line's object. It is checked here, since a number for a text would be a string in its column."""
    keys = {"text": "text"} | {field: options[field] for field in FIELDS if options.get(field) is not None}
    with (
        io.BufferedReader(system.open_input_file(file), _BLOCK_BYTES) as stream,
        open_stream(stream, file, file, None) as source,
    ):
        for entry in entries(source) if source.head_bytes.strip() or source.size > len(source.head_bytes) else ():
            row, fault = _checked_object(entry, keys)
            if fault and not options.get("skip_bad_rows"):
                advice = f"mend that row, or pass {argument('skip_bad_rows', True)} to have the cause in its note"
                raise source.error(entry.line, f"{fault}; {advice}")
            yield row | {_FAULT: fault} if fault else row


def _checked_object(entry: Entry | BadRow, keys: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    """The row, and what is wrong with it."""
    if isinstance(entry, BadRow):
        return {keys["text"]: entry.cells.get("text")}, entry.cause
    try:
        if not entry.is_shallow:
            check_nesting(entry.value)
        if not isinstance(entry.value, dict):
            raise InputError(f"expected a JSON object, not {quote(entry.value)}")
    except InputError as error:
        return {}, str(error)
    cells = {field: entry.value.get(key) for field, key in keys.items()}
    made = make_row(entry.line, **{field: None if is_blank(cell) else cell for field, cell in cells.items()})
    return entry.value, made.cause if isinstance(made, BadRow) and not made.is_blank else None


def _json_survey(options: dict[str, Any], system: Any, file: str) -> Iterator[pa.Table]:
    types, names, fault = ColumnTypes(), dict[str, None](), ""
    try:
        for row in _json_rows(options, system, file):
            types.watch(row)
            names |= dict.fromkeys(row)
    except InputError as error:
        fault = str(error)
    yield pa.table({"file": [file], "seen": [pickle.dumps((names, types))], "fault": [fault]})


def _json_columns(surveys: Iterable[dict[str, Any]], options: dict[str, Any]) -> tuple[list[str], pa.Schema]:
    """Every key of every file, with a type that holds all its values."""
    types, names = ColumnTypes(), dict[str, None]()
    for survey in sorted(surveys, key=lambda survey: survey["file"]):
        if survey["fault"]:
            raise InputError(survey["fault"])
        own_names, own_types = pickle.loads(survey["seen"])
        names |= own_names
        types.add(own_types)
    if (text := options.get("text", "text")) not in types.firsts:
        raise InputError(f"no row has a text under {quote(text)}; the keys are {quote([*names])}")
    return [*names], pa.schema([types.field(name, name) for name in names])


def _json_blocks(
    options: dict[str, Any], names: list[str], schema: pa.Schema, system: Any, file: str
) -> Iterator[pa.Table]:
    for batch in batches_of(_json_rows(options, system, file), names, schema):
        yield pa.Table.from_batches([batch])


def _first_pass(rows: Any, name: object, options: dict[str, Any]) -> pa.Schema:
    """Check every row before the work, and find one schema for them all: files may differ in columns and types."""
    schemas: dict[bytes, None] = {}
    for block in rows.map_batches(_survey, fn_args=(options,), batch_format="pyarrow", batch_size=None).iter_rows():
        if block["fault"]:
            raise InputError(f"in a block of {name}, {block['fault']}")
        schemas[block["schema"]] = None
    if not schemas:
        raise InputError(f"{name} has no rows")
    try:
        each = [pa.ipc.read_schema(pa.py_buffer(schema)) for schema in schemas]
        each.sort(key=lambda schema: (-len(schema), schema.names))  # Blocks come in any order.
        joined = pa.concat_tables([schema.empty_table() for schema in each], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"the files of {name} disagree on a column's type: {first_line(error)}") from None
    return joined.schema


def _survey(block: pa.Table, options: dict[str, Any]) -> pa.Table:
    named = {"text": "text"} | options
    columns, fault = {field: named[field] for field in FIELDS if named.get(field) in block.schema.names}, ""
    if names_column(options.get("question"), block.schema.names, named["text"]):
        columns["question"] = options["question"]
    if "text" in columns and not options.get("skip_bad_rows"):
        try:
            checked_cells(block, columns, skip_bad_rows=False)
        except InputError as error:
            fault = str(error)
    return pa.table({"schema": [block.schema.serialize().to_pybytes()], "fault": [fault]})


def _joined_ray() -> Any:
    """Left to itself, Ray Data would start a cluster on this machine, with Ray's own defaults."""
    if not find_spec("ray"):
        raise InputError("this needs Ray; run `pip install 'ray[data]'`")
    import ray.data

    if not ray.is_initialized():
        raise InputError('first join a cluster with `ray.init(address="auto")`, or start one with `ray.init()`')
    return ray


def _located(place: str | os.PathLike[str]) -> tuple[Any, str]:
    """Its file system, and its path there."""
    if "://" not in (name := os.fspath(place)):
        return fs.LocalFileSystem(), Path(name).absolute().as_posix()
    try:
        return fs.FileSystem.from_uri(name)
    except pa.ArrowInvalid as error:
        raise InputError(f"cannot open {name}: {error}") from None


def _files(system: Any, path: str) -> list[str]:
    """The file itself, or all that are under the folder."""
    if system.get_file_info(path).is_file:
        return [path]
    everything = fs.FileSelector(path, allow_not_found=True, recursive=True)
    return [one.path for one in system.get_file_info(everything) if one.is_file]


def _input_files(system: Any, path: str) -> list[str]:
    """Those that Ray will read, which must be of one kind."""
    files = [
        file
        for file in _files(system, path)
        if not any(part.startswith((".", "_")) for part in PurePosixPath(file).relative_to(path).parts)
    ]
    if other := next((file for file in files if _suffix(file) not in {*_JSON_LINES, ".parquet"}), None):
        raise InputError(f"{other} is not named .parquet or .jsonl; convert it, or move it away")
    if len({_suffix(file) == ".parquet" for file in files}) != 1:
        raise InputError(f"{path} holds both Parquet and JSON Lines" if files else f"there is no file at {path}")
    return files


def _suffix(file: str) -> str:
    return PurePosixPath(file.lower().removesuffix(".gz")).suffix
