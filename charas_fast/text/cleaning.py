"""A text as it is read: without markup and links, in plain letters, and with its emoji set apart or read as words."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from html.entities import html5
from itertools import groupby
from typing import NamedTuple

import numpy as np
import regex

from charas_fast.text.arrays import Characters, Ranges
from charas_fast.text.typed_forms import Edit, is_form, ligatures, one_language, stretched_letters, ticked_options

# A review is no HTML document, and a parser would swallow "price<quality" or "<sarcasm>". So only a well-formed tag of
# a known element counts.
_BLOCKS = (
    "article|aside|blockquote|body|br|caption|center|dd|div|dl|dt|figcaption|figure|footer|h[1-6]|head|header|hr|html|"
    "li|main|nav|ol|p|pre|section|table|tbody|td|tfoot|th|thead|title|tr|ul"
)
_OBJECTS = "audio|button|iframe|img|input|link|meta|picture|source|svg|video"  # which part words, but not sentences
_INLINE = (
    "a|abbr|b|big|cite|code|del|em|font|i|ins|kbd|label|mark|nobr|o:p|q|s|small|span|strike|strong|sub|sup|time|"
    "tt|u|wbr"
)
_TAG_END = r"(?:(?:\s+[\w-]+)?\s+[\w:-]+\s*=[^<>]{0,2000}|\s*/?)>"
_SPACE = r"&(?:amp;){0,3}(?:(?:nbsp|ensp|emsp|thinsp|#0*160|#x0*a0);|nbsp)"
# BBCode, as forums and game shops write it.
_FORUM_BLOCK = r"\[/?(?:h[1-6]|hr|o?list|[ou]l|li|\*|table|t[dhr]|quote|center|p)(?:[= ][^][\n]{1,200})?\]"
_FORUM_INLINE = r"\[/?(?:[bisu]|strike|noparse|(?:url|color|size|font|spoiler|code)(?:=[^][\n]{1,2000})?)\]"
_FORUM_MEDIA = r"\[(?P<media>img|video|(?:preview)?youtube)(?:[= ][^][\n]{1,2000})?\][^][]{0,2000}\[/(?P=media)\]"
# A site's name alone, such as www.example.com, may be what is judged.
_LINK = _FORUM_MEDIA + r"|\b(?:https?://|www\.[\w.-]{1,200}/)[!#-;=?-Z^-z~À-ɏ]*[a-z0-9/=À-ɏ]"
_UNREAD = re.compile(
    rf"(?P<block></?(?:{_BLOCKS}){_TAG_END}|{_FORUM_BLOCK})|(?P<space>{_SPACE}|</?(?:{_OBJECTS}){_TAG_END}|{_LINK})"
    rf"|</?(?:{_INLINE}){_TAG_END}|{_FORUM_INLINE}"
    rf"|<!--[^<]{{0,2000}}?-->|<!doctype [^<>]{{1,200}}>|<(?P<code>script|style){_TAG_END}[^<]*</(?P=code)>",
    re.IGNORECASE,
)
_MAY_BE_UNREAD = re.compile(r"[<&[]|://|[wW]{3}\.")
_ENTITY = re.compile(
    rf"(?!{_SPACE})&(?:amp;){{0,3}}([a-z][a-z0-9]{{1,31}};|#[0-9]{{1,7}};|#x[0-9a-f]{{1,6}};)", re.IGNORECASE
)
_WHITE = re.compile(r"\s*")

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

# Which two characters may open a tag, an entity, a notice or an emoticon, or be in a link. 127 is all beyond ASCII.
_BEYOND_ASCII = 127
_OPENS_MARKUP = np.zeros((128, 128), bool)
_OPENS_MARKUP[[ord("<"), ord("&")], ord(" ") + 1 :] = _OPENS_MARKUP[ord("[")] = True
_OPENS_MARKUP[ord(":"), ord("/")] = _OPENS_MARKUP[ord("("), ord("T")] = True
_IS_LETTER = np.array([chr(point).isalpha() for point in range(_BEYOND_ASCII)] + [True])
_OPENS_ANY = _OPENS_MARKUP.copy()
for _face in " ".join(_EMOTICONS.values()).split():
    _OPENS_ANY[ord(_face[0]), min(ord(_face[1]), _BEYOND_ASCII)] = True
_FIRST_EMOJI = 0x203C
_CASE_BIT = ord("a") - ord("A")


class Rewritten(NamedTuple):
    """A text as it is read, which remembers where each of its characters stands in the text as given."""

    text: str
    places: Ranges | None = None  # [characters, 2]; None while the text is as given

    def edited(self, edits: Iterable[Edit]) -> "Rewritten":
        """With these edits, which are in order and do not overlap."""
        if not (edits := list(edits)):
            return self
        own = np.arange(len(self.text))[:, None] + np.array([0, 1])
        texts, places, done = [], [], 0
        for start, end, text in edits:
            texts += [self.text[done:start], text]
            # New white space has no width: a piece that takes in the space before it must not take in a tag.
            new = np.array((end if text.isspace() else start, end))
            places += [own[done:start], np.broadcast_to(new, (len(text), 2))]
            done = end
        return Rewritten("".join([*texts, self.text[done:]]), self.as_given(np.concatenate([*places, own[done:]])))

    def reads(self, start: int, end: int) -> bool:
        """Whether any of this span of the text as given is in this text."""
        return self.places is None or bool(((self.places[:, 0] < end) & (start < self.places[:, 1])).any())

    def as_given(self, spans: Ranges) -> Ranges:
        """Where spans of this text, `[spans, 2]`, stand in the text as given."""
        if self.places is None or not len(spans):
            return spans
        ends = self.places[np.maximum(spans[:, 1] - 1, 0), 1]
        starts = np.append(self.places[:, 0], self.places[-1, 1])[spans[:, 0]]
        return np.stack([starts, np.where(spans[:, 0] < spans[:, 1], ends, starts)], axis=1)


def cleaned(text: str, line_break: str = " ", *, emoji_as_words: bool = False, any_language: bool = False) -> Rewritten:
    """A model that reads `any_language` is given a translated review's original, and any other the translation."""
    read = without_markup(text, line_break)
    if read.places is not None and is_form(read.text):  # An option ends with its line.
        read = without_markup(text, "\n")
    for edits in (partial(one_language, keeps_original=any_language), ticked_options, ligatures, stretched_letters):
        read = read.edited(edits(read.text))
    return with_emoji_apart(read, as_words=emoji_as_words)


def rewritten_among(
    texts: Sequence[str],
    characters: Characters,
    line_break: str = " ",
    *,
    emoji_as_words: bool = False,
    any_language: bool = False,
) -> dict[int, Rewritten]:
    """The texts that `cleaned` changes, by their places. Few do, and one sweep rules out nearly all the others."""
    points = characters.points
    narrow = np.minimum(points, _BEYOND_ASCII).astype(np.uint16)
    is_sign = points >= _FIRST_EMOJI
    is_sign[:-1] |= (_OPENS_ANY if emoji_as_words else _OPENS_MARKUP).take(narrow[:-1] << 7 | narrow[1:])
    small = points | _CASE_BIT
    thrice = ((small[2:] == small[1:-1]) & (small[2:] == small[:-2])).nonzero()[0]
    is_sign[thrice] |= _IS_LETTER[narrow[thrice]]
    suspects = dict.fromkeys((characters.offsets.searchsorted(is_sign.nonzero()[0], "right") - 1).tolist())
    clean = partial(cleaned, line_break=line_break, emoji_as_words=emoji_as_words, any_language=any_language)
    reads = {at: clean(texts[at]) for at in suspects}
    return {at: read for at, read in reads.items() if read.places is not None}


def without_markup(text: str, line_break: str = " ") -> Rewritten:
    """The text as a browser would show it, less its links, with `line_break` where a tag ends a line."""
    read = Rewritten(text)
    if "&" in text:  # first, since some exports escape their tags too
        read = read.edited(_entities(text))
    return read.edited(_gaps(read.text, line_break)) if _MAY_BE_UNREAD.search(read.text) else read


def _entities(text: str) -> Iterator[Edit]:
    for found in _ENTITY.finditer(text):
        if found[1] in html5 or found[1].startswith("#"):
            yield Edit(*found.span(), html.unescape(f"&{found[1]}"))
        elif found.start(1) > found.start() + 1:  # as in "R&amp;D;"
            yield Edit(found.start(), found.start(1), "&")


def _gaps(text: str, line_break: str) -> Iterator[Edit]:
    """A run of tags, with the white space in and around it, is one gap at most."""
    end = 0
    while found := _UNREAD.search(text, end):
        start = end + len(text[end : found.start()].rstrip())
        white, kinds = text[start : found.start()], set()
        while found:
            kinds.add(found.lastgroup)
            end = (_WHITE.match(text, found.end()) or found).end()
            white += text[found.end() : end]
            found = _UNREAD.match(text, end)
        gap = line_break if "block" in kinds else "\n" if "\n" in white else " " if white or "space" in kinds else ""
        yield Edit(start, end, gap if start > 0 and end < len(text) else "")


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
