"""Markup, emoji and the names of special pieces, as people and exports put them into reviews."""

import re
import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from charas_fast import CharAsProcessor, Example, Predictor
from charas_fast.inference.questions import Question, TermSearch
from charas_fast.text.cleaning import READINGS, cleaned
from charas_fast.text.languages import outside_among
from charas_fast.text.sentences import split_sentences
from charas_fast.text.spelling import Spellings, spell
from charas_fast.text.tokens import Tokeniser
from charas_fast.text.words import WordSplitter
from tests import tiny

AS_IF = [
    ("The <b>screen</b> is great.", "The screen is great."),
    ("The screen&nbsp;is great &amp; the keyboard is awful.", "The screen is great & the keyboard is awful."),
    ('<span class="review-text">The screen is great.</span>', "The screen is great."),
    ("The &quot;screen&quot; isn&#39;t &amp;quot;bad&#x22;", 'The "screen" isn\'t "bad"'),
    ("Nice <BR /> <br/>screen<!-- x -->, <a href='a. B?c&d'>sadly</a>&nbsp; dim", "Nice screen, sadly dim"),
    ("<style>p {color: red}</style>Nice&lt;br&gt;screen", "Nice screen"),
    ("The screen was awful😡", "The screen was awful 😡"),
    ("Nice screen❤️and keys🔥🔥.", "Nice screen ❤️ and keys 🔥🔥."),
    ("👍🏽screen🤦‍♂️ made in🇩🇪 no1️⃣", "👍🏽 screen 🤦‍♂️ made in 🇩🇪 no 1️⃣"),
    ("Dim.😡The <i>screen</i>&#128545;", "Dim. 😡 The screen 😡"),
    ("The [B]screen[/B] is [url=https://a.example/good]dim[/url].", "The screen is dim."),
    (
        "The screen cracked https://a.example/great-fit?b=1#c, see (WWW.a.example/fine).",
        "The screen cracked , see ( ).",
    ),
    ("Dim screen [img]{CLAN}/lovely.png[/img]", "Dim screen"),
    ("[ul][li]Dim screen[/li][li][spoiler=Why]it broke[/spoiler][/li][/ul]", "Dim screen it broke"),
    ('[img src="a/lovely.png"][/img]Dim screen[img=9x9]fine.png[/img]', "Dim screen"),
    ("[previewyoutube=a1;full][/previewyoutube][youtube]a1[/youtube]Dim screen", "Dim screen"),
    ("Dim screen https://a.example/café-great", "Dim screen"),
    ("Aaamazing screen. Aaaaand it broke. Eeeeevil.", "Amazing screen. And it broke. Evil."),
    ("The screen is diﬃcult and ﬂimsy", "The screen is difficult and flimsy"),
    (
        "Sooooo goooood, the screen is WAAAY toooo brighttt, I looove it. Meeeeh",
        "So good, the screen is WAY too bright, I love it. Meh",
    ),
    ("(Translated by Google) The screen is dim.\n\n(Original)\nLa pantalla es oscura.", "The screen is dim."),
    ("La pantalla es muy oscura y no me gusta.\n\n(Translated by Google)\nThe screen is dim.", "The screen is dim."),
]
FORMS = [
    ("Screen\n☐ Very good\n☐ Fair\n☑ Bad\nNever again.", "Screen Bad Never again."),
    ("Screen: [ ] fine [X] dim [ ] broken. It was dear too.", "Screen: dim It was dear too."),
    ("🔲 Great value\r\n✅ Overpriced", "Overpriced"),
    ("Screen: very good ☐ fair ☐ bad ☒\nKeys:\nfine ☑\nstiff ☐", "Screen: bad Keys: fine"),
    ("Screen: good [ ] bad [x]. Never again.", "Screen: bad . Never again."),
    ("It broke. Buy again? Yes ☐ No ☑", "It broke. Buy again? No"),
    ("☐ Good\n☑ Bad\nWould return ✅", "Bad Would return"),
    ("Screen: ☐ good ☑ bad, nice keys ✅\nKeys: fine ☑ stiff ☐", "Screen: bad, nice keys Keys: fine"),
    ("☐ Great! Buy it.\n☑ Bad\n☐ Fair. It broke.", "Bad It broke."),
    ("[_] good\n[  ] fair\n[ x ] bad\n🗹 dear", "bad dear"),
    ("□ dim screen\n□ fine keys", "□ dim screen □ fine keys"),
    ("[h1]Verdict[/h1][list][*]dim[*]dear[/list]", "Verdict dim dear"),
]
PLAIN = ["a < b and c > d", "I <3 it :)", "price<quality, <sarcasm>", "a<b and c>d", "R&D; AT&T &x", "Kindle™ crème 😡"]
PLAIN += ["AAA or aaa, XXXL, part viii, 1000, Schifffahrt", "www.example.com is slow", "[sic] a[1]", "(Original) box"]


def unigram_tokenizer():
    """XLM-R's kind, whose special pieces are part of its vocabulary."""
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    special["mask_token"] = "<mask>"
    pieces = [(name, 0.0) for name in special.values()]
    pieces += [(piece, -5.0) for piece in ("▁", "▁screen", "▁The", *map(chr, range(33, 127)))]
    backend = Tokenizer(models.Unigram(pieces, unk_id=3))
    backend.normalizer, backend.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
    backend.decoder = decoders.Metaspace()
    return PreTrainedTokenizerFast(tokenizer_object=backend, **special)


@pytest.fixture(
    scope="module",
    params=[
        tiny.wordpiece_tokenizer,
        tiny.byte_level_tokenizer,
        unigram_tokenizer,
        pytest.param("FacebookAI/xlm-roberta-base", marks=pytest.mark.slow),
    ],
)
def tokenizer(request):
    return request.param() if callable(request.param) else AutoTokenizer.from_pretrained(request.param)


@pytest.fixture(scope="module", params=["torch", "int8"])
def tokeniser(request, tokenizer):
    """As each engine makes it."""
    own = Tokeniser.of(tokenizer)
    return own if request.param == "torch" else replace(own, backend=Tokenizer.from_str(own.backend.to_str()))


def pieces(tokeniser, text, **options):
    return tokeniser.tokenise([text], **options).ids.tolist()


def words(tokeniser, text, **options):
    """Each word as it is read, and as it was typed."""
    tokens = tokeniser.tokenise([text], **options)
    return [
        (word.spelling, text[tokens.spans[word.start, 0] : tokens.spans[word.end - 1, 1]].strip())
        for word in WordSplitter(tokeniser)(tokens.ids.tolist())
    ]


def test_markup_and_touching_emoji_read_as_the_plain_text(tokeniser):
    for typed, plain in AS_IF:
        assert pieces(tokeniser, typed) == pieces(tokeniser, plain), typed
        assert ("screen", "screen") in words(tokeniser, typed), typed
    assert ("&", "&amp;") in words(tokeniser, "fish &amp; chips")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "<br>", "[*]"])
@pytest.mark.parametrize(("typed", "read"), FORMS)
def test_of_a_form_only_what_is_ticked_is_read(typed, read, line_end):
    assert cleaned(typed.replace("\n", line_end), emoji_as_words=True).text.split() == read.split()


def test_a_forms_tags_end_its_options_and_its_sentences():
    text = "☑ Dim<br>☐ Fine<br>The keys stick"
    assert [text[start:end] for start, end in split_sentences(text)] == ["Dim", "The keys stick"]


def test_a_plain_form_has_the_offsets_of_all_that_was_typed(tokeniser):
    assert words(tokeniser, "sooo ﬁneee screen") == [("so", "sooo"), ("fine", "ﬁneee"), ("screen", "screen")]


@pytest.mark.parametrize("typed", [text for text, _ in AS_IF if "Translated" in text])
def test_a_translation_is_for_a_model_of_english_and_its_original_for_any_other(typed):
    original = cleaned(typed, any_language=True).text.strip()
    assert original.startswith("La pantalla")
    assert original.endswith(("oscura.", "gusta."))
    assert [*outside_among([typed, "La pantalla es muy oscura y no me gusta."], ["en"])] == [1]


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("(Translated by Google) Fine pizza.\n(Original)\nBuona pizza.", [28]),
        ("Buona pizza.\n(Translated by Google) Fine pie.", [6]),
        ("Bad pizza, see http://a.example/pizza", [4]),
        ("☐ pizza\n☑ pasta", []),
    ],
)
def test_a_term_is_sought_in_what_is_read(text, starts):
    asked = [question.asked for question in TermSearch("pizza").questions(Question(text), text) if not question.note]
    assert [example.start for example in asked] == starts


@pytest.mark.parametrize("by_sentence", [False, True])
@pytest.mark.parametrize(
    "text", ["Bad, see http://a.example/fan", "☐ Good fan\n☑ Good keys", "Fine. <a title='fan'>Yes"]
)
def test_a_given_aspect_in_a_part_that_is_passed_over_still_has_its_words(encoder, text, by_sentence):
    planner, examples = (
        CharAsProcessor.from_pretrained(encoder).planner,
        [Example("A fan", "fan"), Example(text, "fan")],
    )
    plans = planner.plan(examples, by_sentence=by_sentence)
    aspects = plans.packed.spellings.take(plans.packed.word_spellings[plans.packed.b.members])
    assert aspects.keys() == Spellings.of([spell("fan")] * 2).keys()


def test_such_an_aspect_is_read_with_its_question(encoder):
    planner = CharAsProcessor.from_pretrained(encoder).planner
    questions = ["what was good?", "what was bad?", None]
    plans = planner.plan([Example("Bad, see http://a.example/fan", "fan", question=question) for question in questions])
    good, bad, alone = (tiny.words_of(plans.take([at])) for at in range(3))
    assert (good[:3], bad[:3]) == (["what", "was", "good"], ["what", "was", "bad"])
    assert good[-len(alone) :] == alone


def test_plain_texts_keep_their_pieces(tokeniser):
    for text in PLAIN:
        tokens, encoded = tokeniser.tokenise([text]), tokeniser.backend.encode(text, add_special_tokens=False)
        assert (tokens.ids.tolist(), list(map(tuple, tokens.spans.tolist()))) == (encoded.ids, encoded.offsets)


def test_typed_text_is_never_a_special_piece(tokenizer, tokeniser):
    for name in [*tokenizer.all_special_tokens, "&lt;pad&gt;", "<pa<b>d>"]:
        for text in (name, f"good {name} bad", f"good{name}{name}bad"):
            assert not set(pieces(tokeniser, text)) & set(tokenizer.all_special_ids), text
    assert tokenizer.pad_token_id not in pieces(tokeniser, "＜pad＞")
    assert "".join(typed for _, typed in words(tokeniser, "a <mask> b")) == "a<mask>b"


def test_every_judging_sign_is_one_word_with_its_own_offsets(tokeniser):
    for sign, word in READINGS.items():
        assert words(tokeniser, f"screen {sign}.", emoji_as_words=True) == [
            ("screen", "screen"),
            (word, sign),
            (".", "."),
        ]


@pytest.mark.parametrize(
    ("signs", "read"),
    [
        ("👍🏿👍🏻", [("good", "👍🏿👍🏻")]),
        ("❤️❤️❤️", [("lovely", "❤️❤️❤️")]),
        ("🤦🏽‍♀️😡", [("disappointing", "🤦🏽‍♀️"), ("terrible", "😡")]),
        (":(((", [("bad", ":(((")]),
        (":):)", [("good", ":):)")]),
        ("&#128545;", [("terrible", "&#128545;")]),
    ],
)
def test_tones_selectors_and_repeats_belong_to_the_word(tokeniser, signs, read):
    assert words(tokeniser, f"screen{signs} a", emoji_as_words=True) == [("screen", "screen"), *read, ("a", "a")]


def test_what_only_looks_like_an_emoticon_stays(tokeniser):
    for text in ["see http://a.b", "Pros:(1) cheap", "size:D", "for <3 days", "<30", "<3.5", "C:\\ is full", "a 🍕"]:
        assert pieces(tokeniser, text, emoji_as_words=True) == pieces(tokeniser, text), text


PARTS = ["<b>", "</p>", "&nbsp;", "&amp;", "&#1;", "&", "<", " ", "\n", "ab", ". ", "😡", "🍕", "\ufe0f", ":(", "<pad>"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(text=st.lists(st.sampled_from(PARTS), max_size=8).map("".join))
def test_offsets_stay_in_order_and_within_the_text(tokeniser, text):
    spans = tokeniser.tokenise([text], emoji_as_words=True).spans.tolist()
    assert all(0 <= start <= end <= len(text) for start, end in spans)
    assert [start for start, _ in spans] == sorted(start for start, _ in spans)
    edges = [edge for span in split_sentences(text) for edge in span]
    assert edges == sorted(edges)


def test_sentences_end_where_they_would_in_the_plain_text():
    text = '<h1>Fine</h1><b>It broke.</b> I left.&nbsp;See <a title="A. B">this</a>!😡No'
    expected = ["Fine", "It broke.", "I left.", 'See <a title="A. B">this</a>!', "😡No"]
    assert [text[start:end] for start, end in split_sentences(text)] == expected


@pytest.mark.parametrize(
    "part",
    [
        "<a ",
        "<b> ",
        " ",
        "&amp;",
        "<!--",
        "<style>",
        "a😡",
        "(:(",
        ":):)a",
        "<3",
        "[ ] ",
        "☑☐",
        "a☐ ☑\n",
        "a☐ ☑. ",
        "☐ a\n☑",
        "[img]",
        "www.",
        "http://",
        "[url=",
        "ooo",
        "ooob",
        "(Translated by ",
    ],
)
def test_time_is_linear(part):
    tokeniser, began = Tokeniser.of(unigram_tokenizer()), time.process_time()
    tokeniser.tokenise([f"<b>a{part * 20_000}a"], emoji_as_words=True)
    assert time.process_time() - began < 3


@pytest.mark.parametrize("engine", ["torch", "int8"])
def test_a_model_answers_as_for_the_plain_text(finding_model, engine):
    predictor = Predictor.load(finding_model, engine=engine)
    unbroken = [pair for pair in AS_IF if not re.search(r"<br|&lt;br|\[li]", pair[0], re.IGNORECASE)]  # as a line break
    typed, plain = ([predictor.find([text])[0] for text in texts] for texts in zip(*unbroken, strict=True))
    assert any(plain)
    for ours, theirs in zip(typed, plain, strict=True):
        assert [found.probabilities for found in ours] == [found.probabilities for found in theirs]
    assert predictor.find(["<br>"]) == [[]]
