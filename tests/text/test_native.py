"""csrc/text against its references in Python, array for array and bit for bit. It imports no torch."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from itertools import chain, product

import numpy as np
import pytest
from tokenizers.normalizers import BertNormalizer

from charas_fast import Example, InputError
from charas_fast.engines.protocol import WordScores
from charas_fast.inference import decode
from charas_fast.text import links, native, sentences, tokens
from charas_fast.text.arrays import NOWHERE, Characters, as_ranges, offsets_of, sizes_of
from charas_fast.text.cleaning import cleaned, rewritten_among
from charas_fast.text.constructions import shipped_constructions
from charas_fast.text.planning import Planner
from charas_fast.text.prepare import NativePreparer, PlainPreparer
from charas_fast.text.settings import PAIRINGS, TextSettings
from charas_fast.text.tags import TAGGERS, load_tagger
from tests.text.random_texts import KINDS, PARTS, needs_kernels, random_text, randoms, reading

pytestmark = needs_kernels


def bits(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.view(np.int32).tolist() if value.dtype == np.float32 else value.tolist()
    return value if value is None else [*map(bits, value)]


def plainly(call, *arguments, **options):
    """As where the extension was not built."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "kernels", lambda: None)
        return call(*arguments, **options)


def make_planner(kind, pairing="span", tagger="lexicon", max_length=40, **settings):
    return Planner(*reading(kind), TextSettings(pairing, tagger, shipped_constructions(), **settings), max_length)


def both_preparers(kind, **settings):
    planner = make_planner(kind, **settings)
    assert isinstance(planner.preparer, NativePreparer)
    return planner, planner.preparer, PlainPreparer(planner.tokeniser, planner.template, planner.settings)


def random_examples(random, pairing, *, all_given=False):
    """Some texts come again. An aspect is any few characters."""
    texts, examples = [random_text(random) + "." for _ in range(3)], []
    for text in random.choices(texts, k=5):
        start = random.choice([at for at, character in enumerate(text) if not character.isspace()])
        choices = [Example(text, start=start, end=min(start + random.randint(1, 4), len(text))), Example(text)]
        if pairing != "span":
            choices.append(Example(text, text_pair=random_text(random, 20 if pairing == "siamese" else 0) + "a"))
        examples.append(choices[0] if all_given else random.choice(choices))
    return examples


@pytest.fixture
def stand_in_perceptron(monkeypatch):
    """Like the real one, whose data is a download, it looks at a word's neighbour."""
    tags = ["DT", "JJ", "NN", "NNS", "PRP", "PDT", "IN", "CC", "VBZ", "."]

    def tag(words):
        return [tags[(len(word) + ord(words[at - 1][0])) % len(tags)] for at, word in enumerate(words)]

    monkeypatch.setattr(
        "charas_fast.text.tags.load_tagger", lambda name: tag if name == "perceptron" else load_tagger(name)
    )


@pytest.mark.usefixtures("stand_in_perceptron")
@pytest.mark.parametrize(("kind", "tagger"), [*product(KINDS, TAGGERS)])
def test_pack(kind, tagger):
    mixed = 0
    for number, (pairing, alphabet, any_language) in enumerate(product(PAIRINGS, [None, "èО好"], [False, True])):
        settings = {"alphabet": alphabet, "reads_any_language": any_language, "reads_emoji": number % 3 == 0}
        planner, ours, plain = both_preparers(kind, pairing=pairing, tagger=tagger, **settings)
        for random in randoms(4):
            random.seed(f"{random.random()} {number} {tagger}")
            plans = planner.plan(random_examples(random, pairing))
            found, expected = (one.pack(plans.tokens.ids, plans.rows, plans.offsets) for one in (ours, plain))
            assert bits(found) == bits(expected), plans.tokens.characters.text(0)
            mixed += (found.source_weights < 1).sum()
    assert bool(mixed) == (tagger != "none")


@pytest.mark.parametrize(("kind", "alphabet"), [*product(KINDS, [None, "è"])])
def test_pack_of_any_pieces_in_any_order(kind, alphabet):
    """A plain batch may hold what no text gives, such as a piece that was added to the tokenizer."""
    _, ours, plain = both_preparers(kind, alphabet=alphabet, reads_any_language=bool(alphabet))
    every = np.arange(plain.words.vocabulary_size + 2)
    for random in randoms(2):
        ids = np.array(random.sample(every.tolist(), len(every)))
        rows = np.array(
            [(start, min(start + 20, len(ids)), start, start + 1, random.randrange(4)) for start in every[::20]]
        )
        assert bits(ours.pack(ids, rows, np.array([0, len(rows)]))) == bits(
            plain.pack(ids, rows, np.array([0, len(rows)]))
        )


@pytest.mark.parametrize(("kind", "is_wide"), [*product(KINDS, [False, True])])
def test_cover_and_focus(kind, is_wide):
    planner, ours, plain = both_preparers(kind, wide_windows=is_wide)
    for random in randoms(25):
        tokens = planner.tokenise([random_text(random, 80) + " a fan" for _ in range(2)])
        texts = tokens.pieces_of(np.array(random.choices([0, 1], k=8)))
        rooms = np.array([random.choice([1, 2, 7, 7, 20, 60]) for _ in texts])
        assert bits(ours.cover(tokens.ids, texts, rooms)) == bits(plain.cover(tokens.ids, texts, rooms))
        is_long = texts[:, 1] - texts[:, 0] > rooms
        texts, rooms = texts[is_long], rooms[is_long]
        sizes = [random.randint(0, random.choice([1, room])) for room in rooms]
        starts = [random.randint(start, end - size) for (start, end), size in zip(texts, sizes, strict=True)]
        arguments = tokens.ids, texts, as_ranges([(a, a + b) for a, b in zip(starts, sizes, strict=True)]), rooms
        assert bits(ours.focus(*arguments)) == bits(plain.focus(*arguments))


def test_number_alike():
    _, ours, plain = both_preparers("wordpiece")
    for random in randoms(50):
        ids = np.array(random.choices([0, 1, 256, 2**32], k=random.randint(0, 8)), np.int64)
        ranges = as_ranges([sorted(random.choices(range(len(ids) + 1), k=2)) for _ in range(random.randint(0, 20))])
        assert bits(ours.number_alike(ids, ranges)) == bits(plain.number_alike(ids, ranges))


def test_threads_share_a_preparer_while_it_learns():
    planner = make_planner("byte-level")
    for random in randoms(2):
        _, ours, plain = both_preparers("byte-level")
        each = [planner.plan(random_examples(random, "span")) for _ in range(8)]
        batches = [(plans.tokens.ids, plans.rows, plans.offsets) for plans in each]
        with ThreadPoolExecutor(4) as pool:
            assert bits([*pool.map(ours.pack, *zip(*batches, strict=True))]) == bits([plain.pack(*b) for b in batches])


@pytest.mark.parametrize(("kind", "is_lowered"), [("wordpiece", True), *product(KINDS, [False])])
def test_tokens_are_those_of_each_text_alone(kind, is_lowered):
    tokeniser = deepcopy(reading(kind)[0])
    if is_lowered:
        tokeniser.backend.normalizer = BertNormalizer(lowercase=True)
    assert tokeniser._splits_at_spaces() == (kind == "wordpiece")
    for random in randoms(15):
        texts = [*(random_text(random) for _ in range(60)), "", " ", "a" * 200, "ab,\n" * 400]
        found = tokeniser.tokenise(texts, emoji_as_words=is_lowered)
        assert len(found.characters.points) > tokens._WORTH_SHARING
        expected = plainly(tokeniser.tokenise, texts, emoji_as_words=is_lowered)
        assert bits([found.ids, found.offsets, found.spans]) == bits([expected.ids, expected.offsets, expected.spans])


def test_a_word_added_to_the_tokenizer_may_hold_a_space():
    tokeniser = deepcopy(reading("wordpiece")[0])
    tokeniser.backend.add_tokens(["the fan"])
    assert tokeniser.tokenise(["the fan"] * 200).ids.tolist() == [tokeniser.backend.token_to_id("the fan")] * 200


@pytest.mark.parametrize("any_language", [False, True])
def test_sentences(any_language):
    for random in randoms(40):
        texts = [random_text(random) for _ in range(25)]
        texts += [texts[0] + "\ud800" + texts[1], ". ".join(texts).replace("\n", " ") * 2 * (random.random() < 0.2)]
        texts += [
            "".join(random.choices(PARTS[0], k=1) + random.choices([*".. .!?\"')«»-,\n\u00a0aA1好。」と"], k=12))
            for _ in range(25)
        ]
        found = sentences.split_all(texts, any_language=any_language)
        assert bits(found) == bits(plainly(sentences.split_all, texts, any_language=any_language))
        assert len(found.members) > len(texts)


@pytest.mark.parametrize("any_language", [False, True])
def test_sentences_of_a_line_that_is_longer_than_a_block(any_language):
    for random in randoms(5):
        text = " ".join(random.choices([*PARTS[0], ".", "a.", "!", ")", "«", "x" * 900], k=600))
        assert len(text) > sentences._BLOCK
        assert sentences.split_all([text], any_language=any_language).members.tolist() == [
            *map(list, sentences.split_plainly(text, any_language))
        ]


@pytest.mark.parametrize("as_words", [False, True])
def test_the_sweep_misses_no_text_that_is_rewritten(as_words):
    signs = [chr(point) for point in chain(range(0xA0, 0x3400), range(0x1F000, 0x1FB00))]
    alone = [f"a{sign}a" for sign in signs] + [form.format(part) for part in chain(*PARTS) for form in ("{}", "a{}")]
    for texts in [alone, [], [""], *([random_text(random, 4) for _ in range(100)] for random in randoms(10))]:
        each = {at: cleaned(text, emoji_as_words=as_words) for at, text in enumerate(texts)}
        found = rewritten_among(texts, Characters.of(texts), emoji_as_words=as_words)
        assert {at: read.text for at, read in found.items()} == {
            at: read.text for at, read in each.items() if read.places is not None
        }


def random_numbers(random, words, width):
    """Half of the time in whole numbers, so that spans, tags and labels tie."""
    generator = np.random.default_rng(random.getrandbits(32))
    numbers = generator.normal(size=(words, width)) * random.choice([1, 3])
    if width >= links.WIDTH:
        numbers[:, links.SPANS] -= random.choice([0, 1, 2])
        numbers[:, links.UNNAMED] += random.choice([-3, 3])
    if random.random() < 0.5:
        whole = links.SPANS if width >= links.WIDTH else slice(None)
        numbers[:, whole] = numbers[:, whole].round()
    return numbers.astype(np.float32)


@pytest.mark.parametrize("width", [len(links.TAGS), links.WIDTH])
def test_links(width):
    seen = Counter()
    for random in randoms(60):
        offsets = offsets_of([random.choice([0, 1, 5, 20, 60]) for _ in range(random.randint(0, 4))])
        arguments = (
            random_numbers(random, offsets[-1], width),
            offsets,
            np.array([random.random() < 0.2 for _ in range(offsets[-1])], bool),
        )
        found = decode.find_links(*arguments)
        assert bits(found) == bits(decode.plain_links(*arguments))
        seen.update(aspects=len(found.aspects), unnamed=(found.pairs[:, 0] == NOWHERE).sum())
        seen.update(second_links=len(found.pairs) - len(found.opinions))
    assert len(+seen) == (3 if width == links.WIDTH else 1)


def test_of_aspects_with_equal_shares_an_opinion_takes_the_first():
    numbers = np.zeros((4, links.WIDTH), np.float32)
    numbers[:, links.SPANS], numbers[:, links.UNNAMED] = [-9, 0, 0, 0] * 2, -999
    numbers[[0, 2], 3], numbers[1, 7] = 8, 12  # two doubtful aspects, and an opinion between them
    arguments = numbers, np.array([0, 4]), np.zeros(4, bool)
    assert bits(decode.find_links(*arguments)) == bits(decode.plain_links(*arguments))
    assert decode.find_links(*arguments).aspects.tolist() == [[0, 1]]


def random_scores(random, plans, width):
    words, labels = len(plans.packed.is_stop), random.choice([2, 4, 5])
    numbers, logits, vectors = (random_numbers(random, words, size) for size in (width, labels, 2))
    return WordScores.of_words(numbers, logits, np.zeros(labels, np.float32), vectors)


@pytest.mark.parametrize(
    ("width", "is_given"), [(len(links.TAGS), False), (links.WIDTH, False), (links.WIDTH + 1, True)]
)
@pytest.mark.parametrize("kind", KINDS)
def test_verdicts(kind, width, is_given):
    planner, seen = make_planner(kind, wide_windows=True, reads_emoji=True), Counter()
    for random in randoms(20):
        examples = random_examples(random, "span", all_given=True)
        plans = planner.plan(examples) if is_given else planner.plan_texts([e.text for e in examples]).by_row()
        arguments = plans, plans.packed, random_scores(random, plans, width)
        options = {"is_given": is_given, "temperature": random.choice([0.7, 1.5])}
        found = decode.decode(*arguments, **options)
        assert bits(found) == bits(plainly(decode.decode, *arguments, **options))
        rows = Counter(map(tuple, np.column_stack([found.owners, found.spans])[found.spans[:, 0] >= 0].tolist()))
        seen.update(rows=len(found.owners), mixed=(sizes_of(found.opinions.offsets) > 1).sum())
        seen.update(sides=rows.total() - len(rows))
    assert len(+seen) == (1 if width == len(links.TAGS) else 3 - is_given)


@pytest.mark.parametrize("width", [len(links.TAGS), links.WIDTH])
@pytest.mark.parametrize("kind", KINDS)
def test_what_a_questions_words_say_of_spans_changes_no_verdict(kind, width):
    plans = make_planner(kind).plan_texts(["the fan is very loud"], ["what was good about it?"])
    asked = (plans.tokens.spans[plans.packed.word_bounds[:, 1] - 1, 1] == 0).nonzero()[0]
    for random in randoms(10):
        scores, verdicts = random_scores(random, plans, width), []
        for likelihood in (-30, 30):
            scores.numbers[asked[:, None], (1, 2) if width == len(links.TAGS) else links.FIRSTS] = likelihood
            verdicts.append(bits(decode.decode(plans, plans.packed, scores, is_given=False, temperature=1)))
        assert verdicts[0] == verdicts[1]


def test_an_aspect_that_has_no_words_takes_no_opinions_from_its_neighbour_in_the_batch():
    text = "the fan was\u200b loud"
    plans = make_planner("wordpiece").plan([Example(text, start=11, end=12), Example(text, start=4, end=7)])
    numbers = np.zeros((4, links.WIDTH), np.float32)
    numbers[:, links.SPANS], numbers[:, links.UNNAMED] = -9, -9
    numbers[0, 0], numbers[1, 1], numbers[3, 7] = 20, 20, 40  # "the fan", and "loud"
    scores = WordScores.of_words(numbers, np.zeros((4, 3), np.float32), np.zeros(3, np.float32))
    found = decode.decode(plans, plans.packed, scores, is_given=True, temperature=1)
    assert sizes_of(found.opinions.offsets).tolist() == [0, 1]


@pytest.mark.parametrize("width", [len(links.TAGS), links.WIDTH])
def test_numbers_that_are_not_finite_name_their_text_and_give_no_span_out_of_bounds(width):
    plans = make_planner("wordpiece").plan_texts(["the fan", "the food was not very great"])
    for random in randoms(30):
        scores = random_scores(random, plans, width)
        for _ in range(random.choice([1, 50])):
            scores.numbers[random.randrange(2, 8), random.randrange(width)] = random.choice([np.nan, np.inf, -np.inf])
        with pytest.raises(InputError, match="the food was"):
            decode.decode(plans, plans.packed, scores, is_given=False, temperature=1)
        found = decode.find_links(
            scores.numbers, plans.packed.passage_offsets, plans.packed.is_stop
        )  # as training does
        assert all(0 <= start < end <= len(scores.numbers) for start, end in chain(*found[:2]))


def sound_calls():
    """Each binding, with arrays that it takes."""
    planner, ours, _ = both_preparers("byte-level", wide_windows=True)
    plans = planner.plan([Example("the fan is loud. crème", "fan")])
    ids, text, room, kernels = plans.tokens.ids, plans.rows[:, :2].copy(), np.array([3]), native.kernels()
    words, points = len(plans.packed.is_stop), plans.tokens.characters.points
    linked = as_ranges([0, 2]), as_ranges([2, 3, 3, 4]), as_ranges([0, 0, NOWHERE, 1]), np.ones((4, 3), np.float32)
    placements = np.array([[0, words, 0, 0, len(points), 1, 2]])
    return {
        "pack": (ours.pack, [ids, plans.rows, plans.offsets]),
        "cover": (ours.cover, [ids, text, room]),
        "focus": (ours.focus, [ids, text, as_ranges([1, 2]), room]),
        "number_alike": (ours.number_alike, [ids, text]),
        "split": (lambda *own: sentences._native_splitter().split(*own, True), [points, np.array([0, len(points)])]),
        "runs": (lambda *own: kernels.SpacedRuns(*own).distinct(), [points, np.array([0, len(points)])]),
        "expand": (kernels.SpacedRuns(*Characters.of(["a b"])).expand, [np.array([5, 6]), as_ranges([0, 1, 2, 3])]),
        "tags": (decode.find_links, [np.ones((4, 3), np.float32), np.array([0, 4]), np.zeros(4, bool)]),
        "links": (decode.find_links, [np.ones((4, links.WIDTH), np.float32), np.array([0, 4]), np.zeros(4, bool)]),
        "judge": (
            lambda *own: kernels.judge(*own, native.character_table(), 0.5, 1.5, False),
            [*linked, placements, plans.packed.word_bounds, plans.tokens.spans, points],
        ),
    }


# For each binding, the arguments that hold places in another, and which of their columns do.
PLACES = {
    "pack": {1: range(5), 2: [0]},
    "cover": {1: range(2)},
    "focus": {1: range(2), 2: range(2)},
    "number_alike": {1: range(2)},
    "split": {1: [0]},
    "runs": {1: [0]},
    "expand": {1: range(2)},
    "tags": {1: [0]},
    "links": {1: [0]},
    "judge": {0: range(2), 1: range(2), 2: range(2), 4: range(7)},
}


@pytest.mark.parametrize("name", PLACES)
def test_a_place_out_of_range_is_refused(name):
    call, sound = sound_calls()[name]
    call(*sound)
    for at, columns in PLACES[name].items():
        for row, column, value in product(range(len(sound[at])), columns, [-2, 1000, 2**63 - 1, -(2**63)]):
            arrays = [array.copy() for array in sound]
            arrays[at].reshape(len(sound[at]), -1)[row, column] = value
            with pytest.raises(ValueError, match=r"bounds|offsets|pairs|form"):
                call(*arrays)
        with pytest.raises(ValueError, match="shape"):
            call(*sound[:at], sound[at][None], *sound[at + 1 :])


@pytest.mark.parametrize(
    ("name", "at", "value", "message"),
    [
        ("pack", 0, -100, "negative"),
        ("cover", 0, -100, "negative"),
        ("cover", 2, 0, "room"),
        ("focus", 3, 0, "room"),
        ("focus", 3, 1000, "room"),
        ("split", 0, 0x110000, "Unicode"),
        ("judge", 7, 0x110000, "Unicode"),
    ],
)
def test_a_value_out_of_range_is_refused(name, at, value, message):
    call, arrays = sound_calls()[name]
    arrays[at] = np.full_like(arrays[at], value)
    with pytest.raises(ValueError, match=message):
        call(*arrays)


@pytest.mark.parametrize("name", PLACES)
def test_damaged_arrays_are_refused_or_harmless(name):
    """The sanitizers see what is read out of bounds. A refusal must leave the tables as they were."""
    call, sound = sound_calls()[name]
    expected = bits(call(*sound))
    for random in randoms(150):
        arrays = [array.copy() for array in sound]
        for at in random.choices(range(len(arrays)), k=random.randint(1, 3)):
            values = (
                [np.nan, np.inf, -np.inf, 3e38]
                if arrays[at].dtype == np.float32
                else [*range(-2, 9), 2**31, 2**63 - 1, -(2**63)]
            )
            if random.random() < 0.2 or not arrays[at].size:
                arrays[at] = random.choice([arrays[at][1:], arrays[at][:0], arrays[at][::-1], arrays[at].repeat(2, 0)])
            else:
                arrays[at].flat[random.randrange(arrays[at].size)] = np.array(random.choice(values)).astype(
                    arrays[at].dtype
                )
        with suppress(ValueError):
            call(*arrays)
    assert bits(call(*sound)) == expected
