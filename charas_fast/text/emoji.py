"""Emoji and emoticons: set apart from the words that they touch, and for some models, read as English words."""

import re
from collections.abc import Iterator
from itertools import groupby

import regex

from charas_fast.text.rewriting import Edit, Rewritten

# Saved models depend on these readings. Signs that judge either way, such as stars and skulls, are left out.
_EMOJI = {
    "good": "👍👌✅✔☑🆗🙂☺😌😉😎💪🤙",
    "great": "😀😃😄😁😆🙌👏🎉🥳🤘🤗",
    "happy": "😊😇😺😸",
    "excellent": "💯🏆🥇🌟",
    "amazing": "🤩🔥✨",
    "lovely": "😍🥰😘😚😙😻❤♥♡❣🧡💛💚💙💜🤍🤎🩷🩵💕💖💗💓💞💝💘🫶",
    "delicious": "😋🤤",
    "funny": "😂🤣😹",
    "bad": "👎❌🚫⛔🙁☹😟😣😖😬🙅",
    "terrible": "😡🤬😠👿😾🖕💢",
    "awful": "💩🗑😫😩😱😨😰",
    "disgusting": "🤮🤢",
    "disappointing": "😞😔😕🫤😓💔🤦",
    "sad": "😢😭😥😿",
    "annoying": "😤😒🙄😑",
    "boring": "🥱",
    "okay": "😐🤷",
}
_EMOTICONS = {
    "good": ":) :-) =) :] ;) ;-)",
    "great": ":D :-D =D ^_^ ^-^",
    "lovely": "<3",
    "bad": ":( :-( =( :[",
    "terrible": ">:( >:-(",
    "disappointing": ":/ :-/ =/ :\\ </3",
    "sad": ":'( :’( T_T",
    "annoying": "-_- >_<",
    "okay": ":| :-|",
}
READINGS = {sign: word for word, signs in _EMOJI.items() for sign in signs}
READINGS |= {sign: word for word, signs in _EMOTICONS.items() for sign in signs.split()}

# Unicode counts the marks of trade and copyright as emoji too; in a review they belong to a name.
_PICTURE = r"(?:(?![©®™])[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}★☆♡✓✗✘]|[©®™]\ufe0f)"
_MODIFIERS = r"[\p{Emoji_Modifier}\ufe0e\ufe0f\U000e0020-\U000e007f]*"
_ONE = regex.compile(rf"[0-9#*]\ufe0f?\u20e3|{_PICTURE}{_MODIFIERS}(?:\u200d{_PICTURE}{_MODIFIERS})*")
_RUN = regex.compile(rf"(?:{_ONE.pattern})+")
_MAY_HAVE_EMOJI = re.compile("[\u203c-\u3299\ufe0f\U0001f000-\U0001faff]")  # several times quicker than _RUN

_FACES = "|".join(re.escape(sign) for sign in READINGS if len(sign) > 1 and sign != "<3")
# Not in "http://", "Pros:(1)", "size:D", "<30" or "<3 days".
_EMOTICON = re.compile(
    rf"(?P<sign>{_FACES})(?<!\w[:=][D/\\|\[])(?<!\wT_T)(?:(?P=sign)|(?<=\))\)|(?<=\()\(|(?<=D)D)*(?![\w/\\$\"'(\[])"
    r"|<3(?:<3)*(?![\w%/\"']|[.,:-]\d| (?!(?i:it|this|these|the|them|my|you)\b)[a-z\d])"
)


def with_emoji_apart(read: Rewritten, *, as_words: bool = False) -> Rewritten:
    """With a space between emoji and what they touch. `as_words` also puts a word in place of each that judges."""
    if not read.text.isascii() and _MAY_HAVE_EMOJI.search(read.text):
        read = read.edited(_spaces(read.text))
        if as_words:
            read = read.edited(_emoji_words(read.text))
    return read.edited(_emoticon_words(read.text)) if as_words else read


def _spaces(text: str) -> Iterator[Edit]:
    for run in _RUN.finditer(text):
        yield from _set_apart(text, *run.span())


def _set_apart(text: str, start: int, end: int, *edits: Edit) -> Iterator[Edit]:
    if start and not text[start - 1].isspace():
        yield Edit(start, start, " ")
    yield from edits
    if text[end : end + 1].isalnum():
        yield Edit(end, end, " ")


def _emoji_words(text: str) -> Iterator[Edit]:
    for run in _RUN.finditer(text):
        each = _ONE.finditer(text, *run.span())
        for word, group in groupby(each, key=lambda emoji: READINGS.get(emoji[0][0])):
            repeats = list(group)
            start, end = repeats[0].start(), repeats[-1].end()
            if start > run.start():
                yield Edit(start, start, " ")
            if word:
                yield Edit(start, end, word)


def _emoticon_words(text: str) -> Iterator[Edit]:
    for found in _EMOTICON.finditer(text):
        yield from _set_apart(text, *found.span(), Edit(*found.span(), READINGS[found["sign"] or "<3"]))
