"""The ranking as one HTML page that runs no script and fetches nothing."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from charas_fast import __version__
from charas_fast.reporting.groups import BLANK, are_months, foremost, in_order
from charas_fast.reporting.quotes import Quote, shorten
from charas_fast.reporting.scale import Scale
from charas_fast.reporting.table import percent
from charas_fast.reporting.tally import Aspect, Tally
from charas_fast.terminal import defuse

GROUPS_SHOWN = 12
_QUOTES_SHOWN = _EXTREMES_SHOWN = 3
_TONE_COLOURS = {2: "best", 1: "good", 0: "middle", -1: "bad", -2: "worst"}
_OTHER_COLOURS = 6  # other-0 and so on in page.css


@dataclass
class _Group:
    """A group of reviews, or all those that the page has no room for."""

    name: str
    reviews: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    aspects: dict[str, Counter[str]] = field(default_factory=dict)
    unnamed: Counter[str] = field(default_factory=Counter)


def render(tally: Tally, aspects: Sequence[Aspect], *, top: int, source: str, model: str, table: str) -> str:
    """The page for the first `top` aspects. `source`, `model` and `table` are names for it to show."""
    folder, scale = files(__package__), tally.scale
    style = (folder / "page.css").read_text(encoding="utf-8")
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=_as_text, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(number="{:,}".format, percent=percent, shorten=shorten)
    others = [label for label in scale.labels if label not in scale.tones]
    colours = {label: f"other-{at % _OTHER_COLOURS}" for at, label in enumerate(others)}
    groups, pooled = _groups(tally, aspects) if tally.by else ([], 0)
    return environment.from_string((folder / "page.html").read_text(encoding="utf-8")).render(
        style=Markup(style),
        style_hash=Markup(base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()),
        names={"source": source, "model": model, "table": table, "version": __version__},
        tally=tally,
        scale=scale,
        colours=colours | {label: _TONE_COLOURS[tone] for label, tone in scale.tones.items()},
        overall=_total(aspect.counts for aspect in aspects),
        distinct=len(aspects),
        shown=aspects[:top],
        counts={aspect.name: aspect.counts for aspect in aspects},
        groups=groups,
        pooled=pooled,
        by_month=are_months(tally.reviews),
        extremes=lambda counts, sign: _extremes(counts, sign, scale),
        telling=lambda aspect: _telling(aspect, scale),
    )


def _as_text(value: object) -> object:
    """Escaping stops markup, but not the characters that hide or reorder text."""
    is_plain = isinstance(value, str) and not isinstance(value, Markup)
    return defuse(re.sub(r"\s+", " ", str(value))) if is_plain else value


def _total(parts: Iterable[Counter[str]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for counts in parts:
        total.update(counts)
    return total


def _groups(tally: Tally, aspects: Sequence[Aspect]) -> tuple[list[_Group], int]:
    """The groups to show, and how many more the last of them pools."""
    rest = tally.reviews.keys() - foremost(tally.reviews, GROUPS_SHOWN) - {BLANK}
    rest = rest if len(rest) > 1 else set()
    own = {name: _Group(name) for name in in_order(tally.reviews) if name not in rest}
    pool = _Group(f"{len(rest):,} others")
    for name, reviews in tally.reviews.items():
        own.get(name, pool).reviews += reviews
    for name, counts in tally.unnamed.groups.items():
        own.get(name, pool).unnamed.update(counts)
    for aspect in aspects:
        for name, counts in aspect.groups.items():
            group = own.get(name, pool)
            group.counts.update(counts)
            group.aspects.setdefault(aspect.name, Counter()).update(counts)
    return [*own.values(), *[pool] * bool(rest)], len(rest)


def _extremes(counts: Mapping[str, Counter[str]], sign: int, scale: Scale) -> list[str]:
    """The aspects whose likes most outnumber their dislikes; with a sign of -1, the reverse."""
    leads = {name: sign * scale.balance(split) for name, split in counts.items()}
    leading = (name for name in leads if leads[name] > 0)
    return sorted(leading, key=lambda name: (-leads[name], counts[name].total()))[:_EXTREMES_SHOWN]


def _telling(aspect: Aspect, scale: Scale) -> list[tuple[str, Quote]]:
    """Quotes and their labels: one from each side if there is one, and the rest in proportion to the labels."""
    waiting = [(label, quote) for label in scale.labels for quote in aspect.quotes.get(label, ())]
    chosen: list[tuple[str, Quote]] = []

    def claim(candidate: tuple[str, Quote]) -> tuple[bool, float]:
        label, heard = candidate[0], Counter(label for label, _ in chosen)
        is_unheard = any(label in side and not heard.keys() & side for side in (scale.liking, scale.disliking))
        return is_unheard, aspect.counts[label] / (2 * heard[label] + 1)  # Sainte-Laguë's divisors

    while waiting and len(chosen) < _QUOTES_SHOWN:
        chosen.append(max(waiting, key=claim))
        waiting = [(label, quote) for label, quote in waiting if not quote.is_like(chosen[-1][1])]
    return sorted(chosen, key=lambda pair: scale.labels.index(pair[0]))
