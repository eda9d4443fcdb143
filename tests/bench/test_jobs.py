"""A timed round must not find its texts in a cache."""

import gc
import re
from functools import lru_cache

from bench.jobs import forget_texts
from charas_fast import Example, Predictor
from charas_fast.text.sentences import _of_one, sentence_around
from tests.tiny import new_model

_CACHE = type(lru_cache(print))
_NOT_OF_TEXTS = {"_role", "load_tagger"}


def entries():
    """The size of each cache in the package."""
    gc.collect(), gc.collect()  # What a native object held is garbage only after the first.
    caches = [found for found in gc.get_objects() if type(found) is _CACHE]
    return {
        (cache.__module__, cache.__name__, id(cache)): size
        for cache in caches
        if cache.__module__.startswith("charas_fast.") and cache.__name__ not in _NOT_OF_TEXTS
        if (size := cache.cache_info().currsize)
    }


def test_nothing_is_kept_of_the_texts_of_a_round(encoder):
    model = new_model(encoder, pairing="span")

    def run(text, aspect):
        Predictor(model).predict([Example(text, aspect)])
        sentence_around(text, 0, 1)  # as rewording does

    run("The soup was cold.", "soup")
    forget_texts(model)
    before = entries()
    run("Their crème brûlée, 10€, wasn't ☃ worthwhile.", "crème brûlée")
    processor, during = model.processor(), entries()
    forget_texts(model)
    assert model.processor() is not processor
    del processor
    assert entries() == before != during
    assert not _of_one.cache_info().currsize  # Its size is 1 whichever text it holds.
    assert not any("brûlée" in key[1] for key in re._cache if isinstance(key[1], str))
