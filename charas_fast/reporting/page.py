"""A study as one HTML page, which fetches nothing and can be read without its script."""

import base64
import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from functools import partial
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup, escape

from charas_fast import __version__
from charas_fast.reporting import statistics
from charas_fast.reporting.findings import FEWEST_RATED
from charas_fast.reporting.label_scale import COMPLAINTS, PRAISE, REQUESTS
from charas_fast.reporting.overview import Overview
from charas_fast.reporting.page_data import all_groups, page_data, sample_size
from charas_fast.reporting.quotes import shorten
from charas_fast.reporting.ranking_table import percent
from charas_fast.reporting.shown_text import as_typed, column_name, inline, month_name
from charas_fast.reporting.statistics import Share
from charas_fast.reporting.study import Study

_TONE_COLOURS = {2: "best", 1: "good", 0: "middle", -1: "bad", -2: "worst"}
_OTHER_COLOURS = 6  # other-0 and so on in page.css
_VAGUE = 10  # A share of fewer reviews may be anything, so it sets no chart's scale and is on no trend line.


def render(study: Study, names: Mapping[str, str]) -> str:
    """`names` has the title, and those of the source, the model, the table and the workbook. Some may be empty."""
    tally, scale = study.tally, study.tally.scale
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format,
        percent=percent,
        shorten=shorten,
        digest=_digest,
        as_typed=lambda text: escape(as_typed(text)),
        month_name=month_name,
        column_name=column_name,
    )
    others = [label for label in scale.labels if label not in scale.tones]
    colours = {label: f"other-{at % _OTHER_COLOURS}" for at, label in enumerate(others)}
    colours |= {label: _TONE_COLOURS[tone] for label, tone in scale.tones.items()}
    side_colours = {side: colours[labels[0]] for side, labels in scale.sides.items()}
    side_colours |= {COMPLAINTS: "worst", PRAISE: "best", REQUESTS: "asked"}
    listed = [study.topics, [*study.aspects, study.unnamed]]
    keys = {subject: f"{subject.kind}-{at}" for some in listed for at, subject in enumerate(some, 1)}
    groups = {name: at for at, name in enumerate(all_groups(study))}
    environment.globals.update(
        study=study,
        tally=tally,
        scale=scale,
        overview=Overview(study),
        colours=colours,
        side_colours=side_colours,
        keys=keys | {study.elsewhere: "topic-0"},
        groups=groups,
        ceiling=_ceiling,
        fewest={"tested": statistics.SMALL, "rated": FEWEST_RATED, "drawn": _VAGUE},
        COMPLAINTS=COMPLAINTS,
        PRAISE=PRAISE,
        REQUESTS=REQUESTS,
    )
    data = page_data(study) | {"colours": [side_colours[side] for side in study.reasons.sides]}
    return environment.get_template("page.html").render(
        style=Markup(_asset("page.css")),
        script=Markup(_asset("page.js")),
        data=htmlsafe_json_dumps(data, partial(json.dumps, ensure_ascii=False, separators=(",", ":"))),
        sampled=sample_size(tally),
        names={**names, "version": __version__},
        untested=sum(reviews < statistics.SMALL for reviews in tally.reviews.values()) if study.groups else 0,
    )


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _digest(text: str) -> Markup:
    return Markup(base64.b64encode(hashlib.sha256(text.encode()).digest()).decode())


def _as_text(value: object) -> object:
    """Escaping stops markup, but not the characters that hide or reorder text."""
    return inline(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _ceiling(shares: Iterable[Share]) -> float:
    """The end of a chart's axis, in tenths. It has room for every share, and all intervals but the vaguest."""
    ends = (share.value if share.total < _VAGUE else share.interval[1] for share in shares if share.total)
    return math.ceil(10 * max([0.1, *ends])) / 10
