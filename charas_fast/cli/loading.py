"""Opens a saved model for a subcommand."""

import logging

from charas_fast.engines.choice import choose_engine
from charas_fast.inference import Predictor

logger = logging.getLogger(__name__)


def load_predictor(
    model: str,
    device: str | None,
    batch_size: int = 64,
    precision: str = "fp32",
    by_sentence: bool | None = None,
    engine: str | None = None,
) -> Predictor:
    """Load it, and say where it will run."""
    if choose_engine(model, engine, device, precision) == "torch":
        hide_weight_bars()
    predictor = Predictor.load(
        model, engine=engine, device=device, batch_size=batch_size, precision=precision, by_sentence=by_sentence
    )
    logger.info("%s", predictor.engine.describe())
    return predictor


def hide_weight_bars() -> None:
    """transformers draws a bar for every load and save, however short. Those of downloads are kept."""
    from huggingface_hub.utils import are_progress_bars_disabled, enable_progress_bars
    from transformers.utils.logging import disable_progress_bar

    shows_downloads = not are_progress_bars_disabled()
    disable_progress_bar()
    if shows_downloads:
        enable_progress_bars()
