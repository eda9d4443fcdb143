import pytest
from transformers import AutoTokenizer

from charas_fast import Example, Predictor
from charas_fast.text.language import is_for_english, is_foreign
from charas_fast.text.tokeniser import Tokeniser
from tests.tiny import sample_texts

FOREIGN = [
    "Die Suppe war kalt und der Service war furchtbar.",
    "La pizza llegó fría y quemada.",
    "Le menu est décevant et trop cher.",
    "Il cibo era freddo e non molto buono",
    "汤太咸了，服务也很慢。",
    "Очень плохой iPhone",
    "खाना बहुत अच्छा था",
]
ENGLISH = [
    "gr8 fone luv it",
    "sooo gud omg wud buy agen",
    "Crème brûlée, café au lait: superb",
    "La Casa De Las Flores rocks",
    "Tacos de pollo con mole were great",
    "pico de gallo y guac, so good",
    "小笼包 amazing",
    "(ノಠ益ಠ)ノ彡┻━┻",
    "to do: i want a refund",
    "no no no, a con",
    "😡😡😡 5/5",
]


def test_only_plain_cases_are_foreign():
    assert list(filter(is_foreign, [*FOREIGN, *ENGLISH, *sample_texts()])) == FOREIGN


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sentence-transformers/all-MiniLM-L6-v2", True),
        ("FacebookAI/roberta-base", True),
        ("FacebookAI/xlm-roberta-base", False),
        ("google-bert/bert-base-multilingual-cased", False),
    ],
)
def test_which_encoders_are_for_english(name, expected):
    assert is_for_english(Tokeniser.of(AutoTokenizer.from_pretrained(name))) == expected


@pytest.mark.parametrize("engine", ["torch", "int8"])
def test_one_warning(finding_model, engine, caplog):
    predictor = Predictor.load(finding_model, engine=engine)
    predictor.find(ENGLISH)
    assert "not English" not in caplog.text
    predictor.find([*ENGLISH, *FOREIGN])
    predictor.predict([Example(FOREIGN[0], "Suppe")])
    assert caplog.text.count("not English") == 1


def test_none_for_a_multilingual_encoder(finding_model, caplog, monkeypatch):
    monkeypatch.setattr("charas_fast.text.language._FOREIGN_PROBES", ["the"])  # which this vocabulary has
    assert len(Predictor.load(finding_model).find(FOREIGN)) == len(FOREIGN)
    assert "not English" not in caplog.text
