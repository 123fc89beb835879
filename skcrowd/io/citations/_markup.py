"""Take publishers' markup out of a title or an abstract."""

import html
import re
from html.entities import html5

# Only known tags are markup, because abstracts are full of other angle brackets.
_INLINE = (
    "i|b|u|em|strong|sub|sup|inf|scp|sc|small|span|italic|bold|underline|monospace|ext-link|xref"
    r"|named-content|styled-content|inline-formula|mml:\w+"
)
_BLOCKS = "p|br|div|h[1-6]|sec|title|abstract|abstracttext|para|ul|ol|li|list|list-item"
_ATTRIBUTES = r"""(?:\s+[\w:-]+=(?:"[^"<>]*"|'[^'<>]*'))*\s*/?"""
_PREFIX = r"(?:jats:|ce:|ns\d:)?"
_INLINE_TAG = re.compile(rf"</?{_PREFIX}(?:{_INLINE}){_ATTRIBUTES}>", re.IGNORECASE)
_BLOCK_TAGS = re.compile(rf" ?(?:</?{_PREFIX}(?:{_BLOCKS}){_ATTRIBUTES}> *)+", re.IGNORECASE)
_EXPONENT = re.compile(rf"(?<=\d)<{_PREFIX}sup>([-\u2212]?[0-9]+)</{_PREFIX}sup>", re.IGNORECASE)
_RAISED = str.maketrans("0123456789-\u2212", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
# A text that passed through two databases is often escaped twice.
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w+);")


def plain_text(text: str) -> str:
    """Return a title or an abstract without publishers' tags and entities.

    Anything else stays as the text that it is, so the result still needs escaping in HTML.

    Examples
    --------
    >>> plain_text("<h4>Aim</h4><i>E. coli</i> &amp; age <65, at 10<sup>6</sup>/ml")
    'Aim E. coli & age <65, at 10⁶/ml'
    """
    if "&" in text:
        text = _ENTITY.sub(_character, text)
    if "<" in text:
        # Without its tags, ten to the sixth would read as 106.
        text = _EXPONENT.sub(lambda found: found[1].translate(_RAISED), text)
        text = _INLINE_TAG.sub("", text)
        text = _BLOCK_TAGS.sub(" ", text)
        text = "\n".join(line.strip() for line in text.split("\n"))
    return text.strip()


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    if name.startswith("#"):
        return html.unescape(f"&{name};")
    return html5.get(f"{name};", entity[0].replace("&amp;", "&"))
