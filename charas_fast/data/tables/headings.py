"""Whether a text column's heading says what its writers were asked."""

import re

_WORD = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[^\W\d_][^\W\d_A-Z]*")  # also within `review_body` and `reviewText`
_TEXT = re.compile(
    r"(text|review|comment|feedback|content|body|message|tweet|post|sentence|document|doc|answer|response|reply|"
    r"opinion|verbatim|remark|note|description|title|headline|subject|summary|snippet|quote|testimonial|transcript|"
    r"paragraph|passage|premise|utterance|input|data|value|label|string|column|col|field|unnamed|question|qid|"
    r"details|translation|original|english|raw|clean|cleaned|other|texte|texto|testo|kommentar|comentario|avis|"
    r"txt|msg|desc)s?"
    r"|\w*(text|review|comment|body)s?|\w{1,2}"
)
_SIDE = re.compile(
    r"(dis)?like[ds]?|(pro|con|plus|minus)s?|good|bad|best|worst|better|wrong|praise|wh(at|y)|how|"
    r"(positive|negative|improve|complain|suggest|wish|problem|issue|concern|(dis)?advantage)\w*"
)
_NAME_WORDS = 3  # More make a sentence.


def heading_question(heading: object) -> str | None:
    """None for one that only names a text, as `review_body`, `Guest comments` and `Q5` do."""
    if not isinstance(heading, str) or heading.lstrip().startswith("{"):  # Qualtrics' ids
        return None
    words = _WORD.findall(heading)
    folded, is_name = [word.casefold() for word in words], " " not in heading.strip() and "?" not in heading
    if all(map(_TEXT.fullmatch, folded)):
        return None
    is_short = is_name or ("?" not in heading and len(words) <= _NAME_WORDS)
    names_text = any(len(word) > 2 and _TEXT.fullmatch(word) for word in folded)
    if is_short and names_text and not any(map(_SIDE.fullmatch, folded)):
        return None
    return " ".join(words) if is_name and heading.isascii() else heading.strip()
