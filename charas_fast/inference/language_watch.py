"""Warns, once, when a model for English is given another language."""

import logging
from collections.abc import Iterable

from charas_fast.data.example import Example, quote
from charas_fast.engines.protocol import Engine
from charas_fast.text.language import is_for_english, is_foreign

logger = logging.getLogger(__name__)


class LanguageWatch:
    def __init__(self) -> None:
        self._is_done = False

    def check(self, examples: Iterable[Example], engine: Engine) -> None:
        if self._is_done or not (text := next(filter(is_foreign, (example.text for example in examples)), None)):
            return
        self._is_done = True
        if is_for_english(engine.planner.featuriser.tokeniser):
            logger.warning(
                "some text is not English, such as %s, and this model's encoder is for English; unless the model was "
                "trained on that language, its answers for such text mean little, however sure they look",
                quote(text),
            )
