"""What the ready model learns from. Only sets whose licences allow it are here, and never `book` or `grocery`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from bench.corpora import TRAINING_DOMAINS, read_corpus
from bench.general.feedback.texts import LATER, label_files, read_feedback, read_files
from bench.general.marked import read_marked
from bench.general.passages import hides_a_request, hides_an_aspect, in_passages, with_mention, with_plain_aspects
from bench.general.phrases import phrases
from bench.general.taught import taught_texts
from charas_fast import Example
from charas_fast.data.example import text_key
from charas_fast.training.editing import by_text

Text = list[Example]

# Whether links follow pronouns. `amazon_ff` is left out: it teaches that "nice flavour" is an opinion with no aspect.
_ROAST = {"phones_eng": False, "coursera": True, "hotels": True}
_MENTION_SHARE = 0.3  # of the texts. With more, an aspect that is judged only by implication is called neutral.
_MOST_CHARACTERS = 300  # A longer passage is a review with no stops.
_HEADED_SHARE, _UNASKED_SHARE = 0.06, 0.2  # of the texts without a question, and with one
# A column's heading is read as its question, and many say nothing of the answer's side.
_PLAIN_HEADINGS = """
Comments|Feedback|Your review|review_body|Q7|Q12a|free text|Response|Verbatim|Notes|message|Description|Answer|Remarks
Tell us about your visit|Why did you give that score?|Any other comments?|Customer comment|post_text|Open question 2
"""


@dataclass(frozen=True)
class Mixture:
    """All of the labelled feedback and of TSA-MD, and these shares of the rest. Each seed draws others."""

    reviews_praise: float  # DMASTE's with no negative or neutral label; the others are all taken
    roast_blame: float  # ROAST's passages with such a label
    roast_praise: float
    roast_plain: float  # those with no opinion
    invented: float  # the reviews and phrases that are model-labelled
    more_feedback: tuple[Path, ...] = (LATER,)
    taught: float = 0  # the texts that the teacher labelled

    def examples(self, seed: int) -> list[Example]:
        random = Random(seed)
        reviews = [own for domain in TRAINING_DOMAINS for own in by_text(read_corpus(f"dmaste/{domain}/train.txt"))]
        reviews = [own for own in reviews if _blames(own) or random.random() < self.reviews_praise]
        reviews += self._roast(random)
        texts = [with_mention(review, random) if random.random() < _MENTION_SHARE else review for review in reviews]
        texts += by_text(example for example in read_corpus("tsa-md/TSA-MD.train.json") if example.aspect)
        texts = [with_plain_aspects(text) for text in texts]
        texts += [text for text in invented_texts() if random.random() < self.invented]
        texts = [_praise_asks_nothing(text) for text in texts if text and not hides_a_request(text)]
        if self.taught:
            texts = [text for text in taught_texts() if random.random() < self.taught] + texts
        feedback = read_feedback("train") + read_files(label_files(*self.more_feedback))
        return flattened(_asked_anew(text, random) for text in [*texts, *(own.marked.examples for own in feedback)])

    def _roast(self, random: Random) -> Iterator[Text]:
        for domain, follows_pronouns in _ROAST.items():
            for review in by_text(read_corpus(f"roast/{domain}/train.txt")):
                for passage in in_passages(review, follows_pronouns=follows_pronouns):
                    text, judges = passage[0].text, any(example.label for example in passage)
                    share = self.roast_blame if _blames(passage) else self.roast_praise if judges else self.roast_plain
                    is_cut = domain == "hotels" and text[0].islower()  # Many of its sentences lack their first letter.
                    is_fit = 3 < len(text) <= _MOST_CHARACTERS and not is_cut and not hides_an_aspect(passage)
                    if random.random() < share and is_fit:
                        yield passage


def flattened(texts: Iterable[Text]) -> list[Example]:
    """Of a text that occurs twice, the later marks stand."""
    return [example for text in {text_key(text[0]): text for text in texts}.values() for example in text]


def invented_texts() -> list[Text]:
    files = sorted(Path(__file__).with_name("reviews").glob("*.txt"))
    return by_text(example for file in files for example in read_marked(file)) + phrases(Random(0))


def _blames(text: Text) -> bool:
    return any(example.label not in (None, "positive") for example in text)


def _praise_asks_nothing(text: Text) -> Text:
    """These sets do not tell a request from a complaint."""
    return [replace(example, request=False if example.label == "positive" else None) for example in text]


def _asked_anew(text: Text, random: Random) -> Text:
    """Some texts get a heading that says nothing, and some lose a question that they can do without."""
    question, draw = text[0].question, random.random()
    if question is None and draw < _HEADED_SHARE:
        question = random.choice(_PLAIN_HEADINGS.strip().replace("\n", "|").split("|"))
    elif question and draw < _UNASKED_SHARE and len(text[0].text.split()) > 6 and all(e.opinions for e in text):
        question = None
    return [replace(example, question=question) for example in text]
