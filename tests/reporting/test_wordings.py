import pytest

from charas_fast.reporting.label_scale import COMPLAINTS, PRAISE, REQUESTS
from charas_fast.reporting.wordings import Wording, phrase, reason_keys


def keys(said, side=COMPLAINTS):
    return reason_keys([Wording(side, *one.split("|")) for one in said])


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("wifi|No", "no wifi"),
        ("Staff|extremely RUDE", "rude staff"),
        ("food|very limited choice", "limited choice of food"),
        ("choice of food|a bit limited", "limited choice of food"),
        ("toilets|not enough", "not enough toilets"),
        ("seating|plenty of", "plenty of seating"),
        ("snacks|poor quality", "poor quality snacks"),
        ("UI|doesn't work", "UI doesn't work"),
        ("wifi|impossible to connect", "wifi impossible to connect"),
        ("content|not very challenging", "content not challenging"),
        ("lounge|far too small", "lounge too small"),
        ("lounge|no windows", "lounge: no windows"),
        ("view|pretty", "pretty view"),
        ("game|buggy", "buggy game"),
        ("game|don't recommend", "don't recommend game"),
        ("She|strict", "she: strict"),
        ("controls|touchy controls", "touchy controls"),
        ("audio|starts [b]stuttering[/b] badly", "audio starts stuttering badly"),
        ("|Way too small", "too small"),
        ("dark mode|please bring back| the ", "please bring back the dark mode"),
        ("dark mode|", "dark mode"),
        ("服务|很差", "服务: 很差"),
    ],
)
def test_a_phrase_stands_alone(said, expected):
    assert phrase(Wording(COMPLAINTS, *said.split("|"))) == expected


def test_a_bare_choice_is_a_choice_of_its_topic():
    assert phrase(Wording(COMPLAINTS, "choice", "very limited", topic="food")) == "limited choice of food"


@pytest.mark.parametrize(
    "said",
    [
        ["food|poor", "Food|very poor", "food|POOR", "food|pretty poor", "food|poorest", "|really poor food"],
        ["leg room|no", "legroom|No", "leg-room|no", "|no leg room"],
        ["wi-fi|doesn’t work", "WiFi|did not work", "wi fi|not working", "wifi|didnt work"],
        ["selection of drinks|limited", "drinks|limited selection", "drink selection|a little limited"],
        ["décor|colourless", "decor|colorless"],
        ["lounge|dissapointing", "lounges|disappointed", "lounge|awful"],
        ["restrooms|filthy", "toilet|dirtier", "washroom|grubby"],
        ["food selection|meagre", "choice of food|limited"],
        ["lounge|over crowded", "lounge|overcrowded"],
        ["toilets|dirtiest", "toilet|too dirty"],
        ["wifi|slow", "internet|sluggish", "internet speed|painfully slow", "wireless access|slow"],
        ["food|poor", "food quality|poor"],
        ["class|worst", "classes|bad"],
    ],
)
def test_one_reason(said):
    assert len(set(keys(said))) == 1


def test_an_opinion_of_the_whole_need_not_name_it():
    said = [("lounge", "size"), ("place", "size"), ("", "size"), ("", "washrooms"), ("shower", "size")]
    found = reason_keys([Wording(COMPLAINTS, name, "small", topic=topic) for name, topic in said], {"lounge", "place"})
    assert [*map(found.index, found)] == [0, 0, 0, 3, 4]


def test_different_reasons():
    said = ["food|good", "food|not good", "food|no", "food|poor", "food|little", "drinks|poor", "|poor", "food|"]
    said += ["|no table", "|notable", "seats|more", "seats|fewer", "|👎", "|😡", "|!!", "|??", "view|pretty", "view|"]
    assert len(set(keys(said))) == len(said)
    assert keys(["food|hot"]) != keys(["food|hot"], PRAISE)


def test_a_request_is_the_same_however_it_is_asked():
    first, *others, last = keys(
        ["dark mode|please add", "dark mode|would love", "dark mode|", "dark mode|remove"], REQUESTS
    )
    assert ({*others}, first == last) == ({first}, False)
