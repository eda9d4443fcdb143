"""Tallies from marked lines, with their own labels in place of a model's."""

from charas_fast.data.aspects import parse_marked
from charas_fast.reporting.mentions import Mention
from charas_fast.reporting.page import render
from charas_fast.reporting.study import Study
from charas_fast.reporting.tally import Axes, Gaps, Review, Tally
from tests.tiny import LABELS


def review(aspect, label="positive", rest="is just as I said"):
    return f"The [B-ASP]{aspect}[E-ASP] {rest} $LABEL$ {label}"


def tally_of(lines, labels=LABELS, groups=None, by="product", months=None, stars=None, topics=None, period=None):
    """A review is a line, or a list of them. A line's last word is its opinion; `topics` has each aspect's topic."""
    axes = Axes(by if groups else None, months and "date", stars and "stars", period)
    tally = Tally(labels, axes, Gaps(), list(dict.fromkeys((topics or {}).values())))
    for at, own in enumerate(lines):
        examples = [example for line in ([own] if isinstance(own, str) else own) for example in parse_marked(line)]
        mentions, shift = [], 0
        for e in examples:
            end = shift + len(e.text)
            spans = (shift + e.start, shift + e.end), ((end - len(e.text.split()[-1]), end),)
            mentions.append(Mention(e.aspect, *spans, e.label, 1 / (at + 1), (topics or {}).get(e.aspect), at + 1))
            shift = end + 1
        text, group = "\n".join(e.text for e in examples), groups[at] if groups else ""
        tally.add_review(Review(text, {group: mentions}, months[at] if months else "", stars[at] if stars else None))
    return tally


def tally_of_texts(texts, groups=None):
    """Reviews in which nothing was found."""
    tally = Tally(LABELS, Axes("product" if groups else None), Gaps())
    for at, text in enumerate(texts):
        tally.add_review(Review(text, {groups[at] if groups else "": []}))
    return tally


def study_of(tally, top=20):
    return Study(tally, tally.ranking({}), top)


def page_of(tally, top=20, name="reviews.csv"):
    return render(study_of(tally, top), dict.fromkeys(["title", "source", "model", "table", "workbook"], name))
