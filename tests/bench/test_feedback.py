"""The labelled feedback: its marks, its split, its offsets into public files, and the measures of agreement."""

import re

import pytest
import torch

from bench.general import topic_names
from bench.general.feedback import sources
from bench.general.feedback.agreement import SECOND, agreement, sample
from bench.general.feedback.sources import LABELLED, SOURCES, Place
from bench.general.feedback.texts import (
    CONTRASTS,
    LATER,
    VALIDATION_KINDS,
    WRITTEN,
    Feedback,
    label_files,
    read_feedback,
    read_files,
    real_text,
    store,
    with_marks,
    write_unmarked,
)
from bench.general.marked import parse
from charas_fast import Example
from tests.tiny import shared_folder


@pytest.fixture(scope="module")
def train():
    folder = shared_folder("data")
    if missing := [source["name"] for source in SOURCES.values() if not (folder / source["name"]).is_file()]:
        pytest.skip(f"needs {', '.join(missing)} in {folder}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHARAS_FAST_DATA", str(folder))
        return read_feedback("train")


def written(*lines):
    return [Feedback("shop", parse(line)) for line in lines]


def wordings(texts):
    each = (tuple(re.findall(r"\w+", re.sub("['’]", "", text.marked.text.lower()))) for text in texts)
    return {words for words in each if len(words) > 4}


def assert_marks_whole_words(marked):
    for start, end, _ in marked.marks:
        words = marked.text[start:end]
        assert words == words.strip() != "", marked.line
        assert not marked.text[:start][-1:].isalnum(), marked.line
        assert not marked.text[end:][:1].isalnum(), marked.line


def test_a_line_gives_its_question_its_breaks_and_its_requests():
    marked = parse("What else? :: {No|1-} [ramp|1].¶{Add one|1!}, and {open late|!}")
    text = "No ramp.\nAdd one, and open late"
    assert (marked.question, marked.text) == ("What else?", text)
    asked = {"label": "negative", "question": "What else?"}
    assert marked.examples == [
        Example(text, opinions=[(22, 31)], request=True, **asked),
        Example(text, "ramp", 3, 7, opinions=[(0, 2)], request=False, **asked),
        Example(text, "ramp", 3, 7, opinions=[(9, 16)], request=True, **asked),
    ]


def test_a_bare_answer_is_an_aspect_with_a_side_and_no_opinion():
    expected = Example("The pay", "pay", 4, 7, label="negative", opinions=(), question="Cons", request=False)
    assert parse("Cons :: The [pay|-]").examples == [expected]


@pytest.mark.parametrize("line", ["{bad|1-}", "[zip|1]", "[a|1] [b|1] {bad|1-}", "{bad}", "{Why|-}? :: So"])
def test_a_broken_line_is_refused(line):
    with pytest.raises(ValueError, match=re.escape(line)):
        parse(line)


def test_every_written_line_parses_and_is_written_back_unchanged():
    lines = [
        line
        for file in [*label_files(WRITTEN, CONTRASTS), *LATER.glob("*.txt")]
        for line in file.read_text(encoding="utf-8").splitlines()
    ]
    assert len(lines) > 5000
    for line in lines:
        marked = parse(line)
        assert marked.line == line
        assert_marks_whole_words(marked)


def test_no_written_text_is_on_both_sides_of_the_split():
    validation = read_feedback("validation")
    rest = read_files(
        file for file in [*label_files(WRITTEN, CONTRASTS), *LATER.glob("*.txt")] if file.stem not in VALIDATION_KINDS
    )
    assert {text.kind for text in validation} == VALIDATION_KINDS
    assert wordings(validation) & wordings(rest) == set()


def test_the_split_shares_no_kind_and_loses_none(train):
    assert {text.kind for text in train} == {file.stem for file in label_files(WRITTEN, LABELLED)} - VALIDATION_KINDS
    assert wordings(train) & wordings(read_feedback("validation")) == set()


def test_real_labels_resolve_to_whole_words_and_are_stored_unchanged(train, tmp_path):
    real = [text for text in train if text.place]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHARAS_FAST_DATA", str(shared_folder("data")))
        later = read_files(LATER.glob("*.jsonl"))
    assert {text.kind for text in real + later} == set(SOURCES)
    assert {text.marked.question for text in real} == {None, "Pros", "Cons"}
    for text in real + later:
        assert parse(text.marked.line) == text.marked
        assert_marks_whole_words(text.marked)
    store(real, tmp_path)
    assert [file.read_text() for file in label_files(tmp_path)] == [file.read_text() for file in label_files(LABELLED)]


def test_the_sample_has_every_kind_and_a_second_labelling_is_of_known_texts(train):
    texts = train + read_feedback("validation")
    assert {text.kind for text in sample(texts)} == {text.kind for text in texts}
    known = {(text.kind, text.marked.question, text.marked.text) for text in texts}
    assert len(known) == len(texts)
    assert {(text.kind, text.marked.question, text.marked.text) for text in read_files(label_files(SECOND))} <= known


@pytest.mark.parametrize(
    ("kind", "stored", "line", "spans"),
    [
        (
            "amazon-home",
            "Well , the lid does n't fit .",
            "Well, the [lid|1] {doesn't fit|1-}.",
            ["lid", "does n't fit"],
        ),
        ("steam", 'A ""fun""\nmap is dull', 'A "fun"¶[map|1] is {dull|1-}', ["map", "dull"]),
    ],
)
def test_a_real_text_is_marked_as_typed_and_stored_as_offsets(kind, stored, line, spans, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "content", lambda kind: f"before {stored} after")
    (marked := tmp_path / "marked").write_text(line, encoding="utf-8")
    texts = with_marks([real_text(Place(kind, 7, 7 + len(stored)))], marked)
    store(texts, tmp_path)
    offsets = re.findall(r'\[(\d+), (\d+), "[\d-]+"\]', (tmp_path / f"{kind}.jsonl").read_text())
    assert [stored[int(start) : int(end)] for start, end in offsets] == spans
    assert read_files(label_files(tmp_path)) == texts


def test_marking_may_change_nothing_but_the_marks(tmp_path):
    texts, file = written("Why? :: {Cold|-}¶soup", "{Fine|+}", "Bad", "Slow"), tmp_path / "lines.txt"
    write_unmarked(file, texts)
    assert file.read_text(encoding="utf-8") == "Why? :: Cold¶soup\nFine\nBad\nSlow\n"
    file.write_text("Cold¶soup\n{Fine|=}\n{Bad|\n{Slow|-}.\n", encoding="utf-8")
    with pytest.raises(ValueError, match="must be") as raised:
        with_marks(texts, file)
    assert re.findall(r"txt:(\d):", str(raised.value)) == ["1", "3", "4"]
    with pytest.raises(ValueError, match="4 lines, for 3 texts"):
        with_marks(texts[:3], file)


def test_agreement_is_that_worked_out_on_paper():
    first = written("{very cold|1-} [pea soup|1]", "{Add|1!} [salt|1]", "{fine|1+} [tea|1]", "a [cup]", "{Left out|-}")
    second = written("very {cold|1-} pea [soup|1]", "{Add|1!} [salt|1]", "{fine|1-} [tea|1]", "{a cup|+}")
    # Opinions: 2 of 3 and of 4 overlap, and 1 is exact. Aspects: 2 of 3 on each side overlap, and 1 is exact.
    assert list(agreement(first, second).values()) == pytest.approx([0.5, 1, -1 / 3, 4 / 7, 2 / 7, 2 / 3, 1 / 3])


def test_topic_names_belong_to_rows_that_judge(monkeypatch):
    monkeypatch.setenv("CHARAS_FAST_DATA", str(shared_folder("data")))
    rows = [row for own in topic_names.read_topic_names().values() for row in own]
    assert len(rows) > 5000
    assert all(example.label and 1 <= len(names) <= 3 for example, names in rows)


def test_tuning_brings_a_remark_to_its_name(monkeypatch):
    monkeypatch.setattr(topic_names, "_STEPS", 60)
    torch.manual_seed(0)
    remarks, names, start = torch.randn(4, 16), torch.randn(4, 16), torch.randn(8, 16)
    parts = remarks.repeat(10, 1)[:, None] + 0.1 * torch.randn(40, 3, 16)
    for inputs in (remarks, names, parts):
        inputs[..., -1] = 1
    kind = topic_names.Named(parts, torch.ones(40, dtype=int), [[row % 4] for row in range(40)])

    def nearest(topic_map):
        return (remarks @ topic_map.T @ torch.nn.functional.normalize(names @ topic_map.T).T).argmax(1).tolist()

    assert nearest(start) != [0, 1, 2, 3]
    assert nearest(topic_names.tuned(start, [kind], names)) == [0, 1, 2, 3]
