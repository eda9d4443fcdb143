"""Tallies from marked lines, with their own labels in place of a model's."""

from charas_fast.data.aspects import parse_marked
from charas_fast.reporting.page import render
from charas_fast.reporting.quotes import excerpt
from charas_fast.reporting.tally import Mention, Tally
from tests.tiny import LABELS


def review(aspect, label="positive", rest="is just as I said"):
    return f"The [B-ASP]{aspect}[E-ASP] {rest} $LABEL$ {label}"


def tally_of(lines, labels=LABELS, groups=None, by="product"):
    tally = Tally(labels, by if groups else None)
    for number, line in enumerate(lines, 1):
        mentions = [
            Mention(e.aspect, e.label, excerpt(e.text, (0, len(e.text)), (e.start, e.end), number, 1 / number))
            for e in parse_marked(line)
        ]
        tally.add_review({groups[number - 1] if groups else "": mentions})
    return tally


def page_of(tally, top=20, name="reviews.csv"):
    return render(tally, tally.ranking({}), top=top, source=name, model=name, table=name)
