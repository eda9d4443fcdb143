"""HTML's tags and entities, which exports of reviews often keep, and which are not words.

A review is no HTML document, and a parser would swallow "price<quality" or "<sarcasm>". So only a well-formed tag of a
known element counts.
"""

import html
import re
from collections.abc import Iterator
from html.entities import html5

from charas_fast.text.rewriting import Edit, Rewritten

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
_UNREAD = re.compile(
    rf"(?P<block></?(?:{_BLOCKS}){_TAG_END})|(?P<space>{_SPACE}|</?(?:{_OBJECTS}){_TAG_END})|</?(?:{_INLINE}){_TAG_END}"
    rf"|<!--[^<]{{0,2000}}?-->|<!doctype [^<>]{{1,200}}>|<(?P<code>script|style){_TAG_END}[^<]*</(?P=code)>",
    re.IGNORECASE,
)
_ENTITY = re.compile(
    rf"(?!{_SPACE})&(?:amp;){{0,3}}([a-z][a-z0-9]{{1,31}};|#[0-9]{{1,7}};|#x[0-9a-f]{{1,6}};)", re.IGNORECASE
)
_WHITE = re.compile(r"\s*")


def without_markup(text: str, line_break: str = " ") -> Rewritten:
    """The text as a browser would show it, with `line_break` where a tag ends a line."""
    read = Rewritten(text)
    if "&" in text:  # first, since some exports escape their tags too
        read = read.edited(_entities(text))
    if "<" in read.text or "&" in read.text:
        read = read.edited(_gaps(read.text, line_break))
    return read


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
