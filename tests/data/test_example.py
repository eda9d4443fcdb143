import re
from dataclasses import replace

import numpy as np
import pytest

import charas_fast
from charas_fast.data import Example, Opinion
from charas_fast.data.example import is_bare, is_unnamed
from charas_fast.errors import InputError


def test_offsets_fill_the_aspect_in():
    assert Example("The fan is loud", start=4, end=7) == Example("The fan is loud", "fan", 4, 7)


def test_an_aspect_without_offsets_need_not_be_in_the_text():
    assert Example("Too loud", "fan").start is None


def test_numpy_integers_become_plain_ones():
    example = Example("The fan", start=np.int64(4), end=np.int32(7), label=np.int64(2))
    assert [(type(n), n) for n in (example.start, example.end, example.label)] == [(int, 4), (int, 7), (int, 2)]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"text": None}, "text must be a string, not None"),
        ({"text": " \xa0\n"}, "text is blank"),
        ({"text": "a\ud83d"}, "text is not valid Unicode"),
        ({"aspect": 3}, "aspect must be a string"),
        ({"aspect": ""}, "aspect is blank"),
        ({"start": 3, "end": 4}, "aspect is blank"),
        ({"text_pair": " "}, "text_pair is blank"),
        ({"aspect": "fan", "text_pair": "b"}, "not both"),
        ({"start": 4, "end": 7, "text_pair": "b"}, "not both"),
        ({"start": 4}, "both or neither"),
        ({"end": 7}, "both or neither"),
        ({"start": 4.0, "end": 7}, "start must be an integer"),
        ({"start": 0, "end": True}, "end must be an integer"),
        ({"start": -3, "end": 7}, "do not mark a span"),
        ({"start": 4, "end": 8}, "do not mark a span"),
        ({"start": 4, "end": 4}, "do not mark a span"),
        ({"aspect": "fan", "start": 0, "end": 3}, "text[0:3] is 'The', not the aspect 'fan'"),
        ({"label": 0.5}, "label must be a string or an integer"),
        ({"label": True}, "label must be a string or an integer"),
        ({"label": ""}, "label is blank"),
        ({"category": 3}, "category must be a string"),
        ({"opinions": "fan"}, "opinions must be a list"),
        ({"opinions": ["fan"]}, "an opinion must be (text, start, end) or (start, end)"),
        ({"opinions": [(0, True)]}, "an opinion must be"),
        ({"opinions": [(4, 8)]}, "marks no words"),
        ({"opinions": [(3, 4)]}, "marks no words"),
        ({"opinions": [("fan", 0, 3)]}, "text[0:3] is 'The', not the opinion 'fan'"),
        ({"opinions": [], "text_pair": "b"}, "opinions or a text_pair, not both"),
    ],
)
def test_mistakes_are_named(fields, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Example(**{"text": "The fan", **fields})


def test_opinions_are_ordered_named_and_kept_once():
    example = Example("Big, loud fan", "fan", opinions=[(5, np.int64(9)), ("Big", 0, 3), [0, 3]])
    assert example.opinions == (Opinion("Big", 0, 3), Opinion("loud", 5, 9))
    assert type(example.opinions[1].end) is int
    assert len({example, replace(example)}) == 1


@pytest.mark.parametrize(
    ("fields", "bare", "unnamed"),
    [
        ({}, True, False),
        ({"label": "negative"}, True, False),
        ({"opinions": []}, True, False),
        ({"opinions": [], "label": "negative"}, False, True),
        ({"opinions": [(4, 8)]}, False, True),
        ({"opinions": [(4, 8)], "aspect": "fan"}, False, False),
        ({"text_pair": "Noisy"}, False, False),
    ],
)
def test_a_text_alone_differs_from_an_unnamed_aspect(fields, bare, unnamed):
    example = Example("Too loud", **fields)
    assert (is_bare(example), is_unnamed(example)) == (bare, unnamed)


def test_opinion_is_public():
    assert charas_fast.Opinion is Opinion
