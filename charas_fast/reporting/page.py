"""A study as one HTML page, which fetches nothing and can be read without its script."""

import base64
import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from charas_fast import __version__
from charas_fast.reporting import costs, statistics
from charas_fast.reporting.browsing import page_data, reason_key, sample_size
from charas_fast.reporting.findings import describe, find
from charas_fast.reporting.quotes import shorten
from charas_fast.reporting.scale import Scale
from charas_fast.reporting.study import Study, Subject
from charas_fast.reporting.table import percent
from charas_fast.terminal import defuse

_EXTREMES_SHOWN = 3
_TONE_COLOURS = {2: "best", 1: "good", 0: "middle", -1: "bad", -2: "worst"}
_OTHER_COLOURS = 6  # other-0 and so on in page.css


def render(study: Study, names: Mapping[str, str]) -> str:
    """`names` has those of the source, the model, the table and the workbook; the second and the last may be empty."""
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
        number="{:,}".format, percent=percent, shorten=shorten, reason_key=reason_key, digest=_digest
    )
    others = [label for label in scale.labels if label not in scale.tones]
    colours = {label: f"other-{at % _OTHER_COLOURS}" for at, label in enumerate(others)}
    colours |= {label: _TONE_COLOURS[tone] for label, tone in scale.tones.items()}
    listed = [study.topics, [*study.aspects, study.unnamed]]
    environment.globals.update(
        study=study,
        tally=tally,
        scale=scale,
        colours=colours,
        keys={subject: f"{subject.kind}-{at}" for some in listed for at, subject in enumerate(some, 1)},
        extremes=partial(_extremes, scale=scale),
        ceiling=partial(_ceiling, study),
    )
    data = page_data(study) | {"colours": [colours[label] for label in scale.labels]}
    found, comparisons = find(study)
    return environment.get_template("page.html").render(
        style=Markup(_asset("page.css")),
        script=Markup(_asset("page.js")),
        data=htmlsafe_json_dumps(data, partial(json.dumps, ensure_ascii=False, separators=(",", ":"))),
        sampled=sample_size(study),
        names={**names, "version": __version__},
        overall=study.overall.splits[None, None] - tally.unnamed.counts,
        findings=[(one, describe(study, one)) for one in found],
        comparisons=comparisons,
        untested=sum(reviews < statistics.SMALL for reviews in tally.reviews.values()) if study.groups else 0,
        costs=costs.star_costs(study),
        fewest={"tested": statistics.SMALL, "rated": costs.FEWEST},
    )


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _digest(text: str) -> Markup:
    return Markup(base64.b64encode(hashlib.sha256(text.encode()).digest()).decode())


def _as_text(value: object) -> object:
    """Escaping stops markup, but not the characters that hide or reorder text."""
    is_plain = isinstance(value, str) and not isinstance(value, Markup)
    return defuse(re.sub(r"\s+", " ", str(value))) if is_plain else value


def _extremes(counts: Mapping[str, Counter[str]], sign: int, scale: Scale) -> list[str]:
    """The names whose likes most outnumber their dislikes; with a sign of -1, the reverse."""
    leads = {name: sign * scale.balance(split) for name, split in counts.items()}
    leading = (name for name in leads if leads[name] > 0)
    return sorted(leading, key=lambda name: (-leads[name], counts[name].total()))[:_EXTREMES_SHOWN]


def _ceiling(study: Study, subject: Subject) -> float:
    """The end of a subject's axes, in tenths. It has room for every share, and all intervals but the vaguest."""
    cells = [*((at, None) for at in range(len(study.groups))), *((None, at) for at in range(len(study.periods)))]
    shares = [share for cell in cells if (share := study.share(subject, *cell)).total]
    return (
        math.ceil(10 * max([0.1, *(share.value if share.total < 10 else share.interval[1] for share in shares)])) / 10
    )
