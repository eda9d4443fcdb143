"""CoNLL, ATEPC, tagged lines and ACOS."""

import pytest

from charas_fast.data import Example
from tests.data.conftest import raises

WORDS = ["The", "power", "cord", "plug", "is", "bad"]


def found(examples):
    return [(example.aspect, example.label) for example in examples]


@pytest.mark.parametrize("between", [" ", "\t", " -X- _ ", " NN B-NP "])
@pytest.mark.parametrize(
    "tags", ["B-NEG I-NEG B-POS", "B-negative E-negative S-positive", "T-NEG T-NEG T-POS", "I-NEG I-NEG U-Positive"]
)
def test_schemes_of_tags(tags, between, read):
    lines = map(between.join, zip(WORDS, ["O", *tags.split(), "O", "O"], strict=True))
    assert found(read("-DOCSTART- O\n\n" + "\r\n".join(lines))) == [("power cord", "negative"), ("plug", "positive")]


@pytest.mark.parametrize("none", ["-1", "-100", "-999"])
def test_atepc_repeats_a_text_for_each_aspect(none, read, caplog):
    content = f"fan B-ASP 0\nor O {none}\nlid B-ASP {none}\n\nfan B-ASP {none}\nor O {none}\nlid B-ASP 2\n"
    assert found(read(content, require_labels=True)) == [("fan", "0"), ("lid", "2")]
    assert not caplog.text


def test_a_category_after_the_tag_and_a_text_without_aspects(read):
    content = "review\tO\tNIL\nfan\tT-NEG\tNOISE\n\nIt\tO\tNIL\ncame\tO\tNIL\n"
    fan = Example("review fan", "fan", 7, 10, label="negative", category="NOISE")
    assert read(content) == [fan, Example("It came")]
    assert read(content, require_labels=True) == [fan]


def test_tagged_words_are_placed_in_the_text_as_typed(read):
    line = "The Lid isn't a LID!!####the=O lid=O is=O n't=O a=O lid=T-NEG PUNCT=O"
    assert read(line) == [Example("The Lid isn't a LID!!", "LID", 16, 19, label="negative")]
    assert found(read("a = b's fan####a=O ==O b=T-POS 's=T-POS fan=T-POS")) == [("b's fan", "positive")]


def test_opinions_go_with_their_targets(read):
    line = "good fan bad lid####good=O fan=T-POS bad=O lid=TT-NEG####good=S fan=O bad=SS lid=O"
    assert [(e.aspect, e.opinions[0].text) for e in read(line)] == [("fan", "good"), ("lid", "bad")]


def test_acos_may_name_no_aspect_or_no_opinion(read):
    assert read("love the fan\t-1,-1 ALL#GENERAL 2 0,1\t2,3 FAN#NOISE 0 -1,-1") == [
        Example("love the fan", label="positive", opinions=[(0, 4)], category="ALL#GENERAL"),
        Example("love the fan", "fan", 9, 12, label="negative", opinions=[], category="FAN#NOISE"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a O\nfan B-NEG\nis O\nloud O\n\na O\nlid\n", "line 7: expected a word and a tag"),
        ("a O\n\nfan B-NEG\n\nis O\n\nloud O\n", "every text is one word"),
        ("a fan####a=O fan=T-NEG\na lid####a=O lid", "line 2: expected a tag"),
        ("a fan\t1,2 A#B 0 0,1\na lid\t1,3 A#B 0 0,1", "line 2: words 1 to 2"),
        ("a fan\t1,2 A#B 0 0,1\na lid\t1,2 A#B 3 0,1", "line 2: expected a tab and a quad"),
        ("A fan####fan####negative\nA lid####lid####positive", "line 1: expected a text, ####"),
    ],
)
def test_faults(content, message, read):
    with raises(message):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "a o\nfan b-neg\nlid i-neg\n",
        "a fan lid####a=o fan=t-neg lid=t-neg",
        "1 a O\n2 fan B-NEG\n3 lid I-NEG\n",
        "# text = a fan lid\n1\ta\tDET\tO\n2\tfan\tNOUN\tB-NEG\n3\tlid\tNOUN\tI-NEG\n",
    ],
)
def test_small_letters_and_numbered_words(content, read):
    assert read(content) == [Example("a fan lid", "fan lid", 2, 9, label="negative")]
