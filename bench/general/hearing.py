"""How many complaints a model hears, how often it hears one in praise, and how well it tells requests."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from bench.checks import MEMD_DOMAINS, edurabsa, memd
from bench.corpora import read_corpus
from bench.general.feedback.texts import read_feedback
from bench.general.passages import in_passages
from bench.records import Row
from charas_fast import Example, Prediction, Predictor, read_examples
from charas_fast.jobs.scores import score_matches
from charas_fast.training.editing import by_text

SET_ASIDE = "the kinds set aside"


class OneSided(NamedTuple):
    """A text whose labels are all negative, or all positive."""

    text: str
    question: str | None
    complains: bool


def one_sided_sets(part: str) -> dict[str, list[OneSided]]:
    """`part` is "dev" or "test"."""
    if part == "test":
        judged = {"memd": [text for domain in MEMD_DOMAINS for text in memd(domain)]}
        judged["edurabsa"] = list(edurabsa(by_sentence=True))
        return {name: _one_sided((own.text, None, own.labels) for own in texts) for name, texts in judged.items()}
    reviews = [text for domain in ("coursera", "hotels") for text in by_text(read_corpus(f"roast/{domain}/dev.txt"))]
    sets = {
        SET_ASIDE: [text.marked.examples for text in read_feedback("validation")],
        "laptop and restaurant": by_text(read_examples("laptop") + read_examples("restaurant"))[::3],
        "courses and hotels": [own for review in reviews for own in in_passages(review, follows_pronouns=True)],
    }
    return {name: _one_sided(map(_sides, texts)) for name, texts in sets.items()}


def hearing(predictor: Predictor, texts: Sequence[OneSided]) -> Row:
    """A complaint is heard, or an alarm is false, if the text gets a negative row."""
    found = _found(predictor, [text.text for text in texts], [text.question for text in texts])
    alarms = [any(row.label == "negative" for row in rows) for rows in found]
    heard, false = ([own for own, text in zip(alarms, texts, strict=True) if text.complains == side] for side in (1, 0))
    shares = {"heard": round(fmean(heard), 4), "false_alarms": round(fmean(false), 4)}
    return {"complaints": len(heard), "praise": len(false), **shares}


def requests(predictor: Predictor) -> Row:
    """On the kinds set aside: the F1 of whether a text has a request."""
    texts = [text.marked for text in read_feedback("validation")]
    found = _found(predictor, [text.text for text in texts], [text.question for text in texts])
    true = {at for at, text in enumerate(texts) if any(example.request for example in text.examples)}
    scores = score_matches(true, {at for at, rows in enumerate(found) if any(row.is_request for row in rows)})
    return {"requests": len(true)} | {
        n: round(s, 4) for n, s in zip(("precision", "recall", "f1"), scores, strict=True)
    }


def _found(predictor: Predictor, texts: list[str], questions: list[str | None]) -> list[list[Prediction]]:
    return predictor.find(texts, question=questions if predictor.engine.traits.reads_questions else None)


def _sides(examples: Sequence[Example]) -> tuple[str, str | None, set[str]]:
    labels = {str(e.label) for e in examples if e.label and (e.label != "neutral" or e.opinions != ())}
    return examples[0].text, examples[0].question, labels


def _one_sided(texts: Iterable[tuple[str, str | None, set[str]]]) -> list[OneSided]:
    return [OneSided(*text, "negative" in labels) for *text, labels in texts if labels in ({"negative"}, {"positive"})]  # type: ignore[call-arg, arg-type]
