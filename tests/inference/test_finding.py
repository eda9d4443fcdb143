from types import SimpleNamespace

import pytest
import torch

from charas_fast import CharAsCBert, Example, InputError, Predictor
from charas_fast.inference.answers import Prediction
from charas_fast.inference.explanation import explain
from charas_fast.jobs.evaluating import score_examples
from tests.tiny import LABELS, new_model

SENTENCES = ["The fan is loud!", "Café 🙂 prices, and  naïve staff.", "Is the screen fine?"]
REVIEW = f"  {SENTENCES[0]}\r\n{SENTENCES[1]} {SENTENCES[2]} "


@pytest.fixture(params=["encoder", "byte_level_encoder"])
def finder(request):
    model = new_model(request.getfixturevalue(request.param), pairing="span", finds_aspects=True, by_sentence=True)
    torch.nn.init.normal_(model.classifier.finder.weight)  # so that the tags vary from word to word
    return Predictor(model, batch_size=4)


def assert_same(found, expected):
    assert [answer.aspect for answer in found] == [answer.aspect for answer in expected]
    for answer, other in zip(found, expected, strict=True):
        assert answer.probabilities == pytest.approx(other.probabilities, abs=1e-5)


def test_a_found_aspect_is_judged_as_if_it_were_given(finder, sample):
    texts = [REVIEW, "so very long " * 70, *(example.text for example in sample[:12])]
    found = finder.find(texts)
    assert all(answer.text == text for text, answers in zip(texts, found, strict=True) for answer in answers)
    assert found[0]
    assert found[1]
    answers = [answer for answers in found for answer in answers]
    assert all(a.aspect == a.text[a.start : a.end] == a.aspect.strip() for a in answers)
    assert_same(answers, finder.predict([Example(a.text, start=a.start, end=a.end) for a in answers]))


def test_a_review_is_read_as_its_sentences_are(finder):
    (whole,), apart = finder.find([REVIEW]), finder.find(SENTENCES)
    assert_same(whole, [answer for answers in apart for answer in answers])
    assert [a.start for a in whole] == [REVIEW.index(a.text) + a.start for answers in apart for a in answers]

    given, alone = Example(REVIEW, "staff"), Example(SENTENCES[1], "staff")
    assert_same(finder.predict([given]), finder.predict([alone]))
    (unsplit,) = Predictor(finder.model, by_sentence=False).predict([given])
    assert unsplit.probabilities != pytest.approx(finder.predict([alone])[0].probabilities, abs=1e-5)
    shift = REVIEW.index(SENTENCES[1])
    assert explain(finder, given).words == [(s + shift, e + shift, v) for s, e, v in explain(finder, alone).words]


def test_finding_and_judging_take_one_pass(finder):
    rows = []
    finder.model.encoder.register_forward_hook(lambda _, __, output: rows.append(len(output.last_hidden_state)))
    assert finder.find([REVIEW, REVIEW])[1]
    assert sum(rows) == len(SENTENCES)


def test_texts_with_no_aspect_or_no_word(finder):
    assert finder.find([]) == []
    assert finder.find(["NULL", "No comment.", "n/a"]) == [[]] * 3
    torch.nn.init.zeros_(finder.model.classifier.finder.weight)
    finder.model.classifier.finder.bias.data = torch.tensor([1.0, 0, 0])
    assert finder.find(["The fan", " ", "\u200b", ""]) == [[]] * 4


def test_damaged_weights_do_not_pass_for_a_text_with_no_aspect(finder):
    finder.model.classifier.finder.bias.data[0] = torch.nan
    with pytest.raises(InputError, match="'The fan' is not finite"):
        finder.find(["The fan"])


def test_it_finds_the_same_after_a_reload(finder, tmp_path):
    finder.model.save_pretrained(tmp_path)
    assert_same(Predictor.load(tmp_path).find([REVIEW])[0], finder.find([REVIEW])[0])


def test_a_model_without_the_layer_says_how_to_get_one(saved_model, encoder):
    with pytest.raises(InputError, match="trained with `find_aspects=True`"):
        Predictor.load(saved_model).find(["The fan"])
    with pytest.raises(InputError, match="lacks 2 of the model's tensors"):
        CharAsCBert.from_pretrained(saved_model, finds_aspects=True)
    with pytest.raises(InputError, match='only the pairing "span"'):
        new_model(encoder, finds_aspects=True, pairing="joint")


def test_scores_of_spans_by_hand():
    def answer(text, start, end, label):
        return Prediction(label, {label: 1.0}, text, text[start:end], start, end)

    one, two = "fan lid key pad", "nothing"
    true = [(0, 3, "negative"), (4, 7, "positive"), (8, 11, None), (12, 15, "neutral")]  # None: a conflict
    found = {
        one: [
            answer(one, *span)
            for span in [(0, 3, "negative"), (4, 7, "neutral"), (8, 11, "neutral"), (12, 14, "neutral")]
        ],
        two: [answer(two, 0, 7, "neutral")],
    }

    class Fixed:
        labels, finds_aspects, finds_opinions, topics = LABELS, True, False, None

        pipeline = property(lambda self: self)

        def judge(self, chunks):
            rows = [answer(e.text, e.start, e.end, e.label) for questions in chunks for e in questions.asked]
            return [SimpleNamespace(predictions=lambda: rows)]

        def find(self, texts, question):
            return [found[text] for text in texts]

    examples = [*(Example(one, start=start, end=end, label=label) for start, end, label in true), Example(two)]
    scores = score_examples(Fixed(), examples, "the data")
    assert (scores.examples, scores.span_precision, scores.span_recall) == (3, 3 / 5, 3 / 4)
    assert (scores.span_f1, scores.span_label_f1) == (2 * 3 / (5 + 4), 2 * 1 / (4 + 3))


@pytest.mark.parametrize(
    ("word", "aspect"), [("cafe\u0301", "cafe\u0301"), ("pizza😍", "pizza"), ("😍", "😍"), ("C++", "C++")]
)
def test_an_aspect_keeps_its_accent_and_sheds_an_emoji(finder, word, aspect):
    torch.nn.init.zeros_(finder.model.classifier.finder.weight)
    finder.model.classifier.finder.bias.data = torch.tensor([0.0, 1, 2])  # all of a text is one aspect
    assert [found.aspect for found in finder.find([f" {word} "])[0]] == [aspect]


@pytest.mark.parametrize("pairing", ["span", "joint", "siamese"])
def test_an_aspect_without_offsets_is_read_in_its_sentence_too(encoder, pairing):
    predictor = Predictor(new_model(encoder, pairing=pairing), by_sentence=True)
    assert_same(predictor.predict([Example(REVIEW, "staff")]), predictor.predict([Example(SENTENCES[1], "staff")]))
