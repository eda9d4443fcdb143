import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from charas_fast.text.characters import ALPHABET, OTHER, SYMBOLS, spell
from charas_fast.text.tokeniser import Tokeniser
from charas_fast.text.words import WordSplitter

REAL = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
]


@pytest.fixture(
    scope="module", params=["encoder", "byte_level_encoder", *(pytest.param(n, marks=pytest.mark.slow) for n in REAL)]
)
def tokenizer(request):
    return AutoTokenizer.from_pretrained(
        request.param if "/" in request.param else request.getfixturevalue(request.param)
    )


def spellings(tokenizer, text):
    pieces = tokenizer(text, add_special_tokens=False)["input_ids"]
    return [word.spelling.lower() for word in WordSplitter(Tokeniser.of(tokenizer))(pieces)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The touchpad is unresponsive.", "the touchpad is unresponsive ."),
        ("Food/service (both) meh", "food / service ( both ) meh"),
        ("I don't think it's bad", "i don't think it 's bad"),
        ("we do n't care", "we do n't care"),
        ("DON'T buy, you'll see", "don't buy , you 'll see"),
        ("two  spaces\nand\ta line", "two spaces and a line"),
        ("a t shirt, size 'nt", "a t shirt , size ' nt"),
    ],
)
def test_every_kind_of_tokenizer_gives_the_same_words(tokenizer, text, words):
    assert spellings(tokenizer, text) == words.split()


def test_a_character_split_into_bytes_is_put_together(byte_level_encoder):
    tokenizer = AutoTokenizer.from_pretrained(byte_level_encoder)
    assert spellings(tokenizer, "“crème” isn’t 🙂") == ['"', "crème", '"', "isn't", "🙂"]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(text=st.text(max_size=30))
def test_words_have_pieces_in_order_and_leave_out_only_white_space(tokenizer, text):
    pieces = tokenizer(text, add_special_tokens=False)["input_ids"]
    words = WordSplitter(Tokeniser.of(tokenizer))(pieces)
    assert all(word.spelling and word.start < word.end for word in words)
    starts, ends = [*(word.start for word in words), len(pieces)], [0, *(word.end for word in words)]
    for end, start in zip(ends, starts, strict=True):
        assert end <= start
        assert not tokenizer.decode(pieces[end:start]).strip()


def test_spelling():
    def letters(word):
        return "".join("?" if symbol == OTHER else ALPHABET[symbol] for symbol in spell(word))

    assert SYMBOLS == 96
    assert letters("Crème") == letters("Cre\u0300me") == "Creme"
    assert letters("a日🙂") == "a??"
    assert letters("\u0301") == "?"
    assert letters("0123456789abcdef") == "0123456789abcdef"
    assert letters("01234567" + "-" * 10_000 + "89abcdef") == "0123456789abcdef"
