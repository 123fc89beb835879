"""Take publishers' markup out of a title or an abstract, and keep what it says."""

import html
import re
from html.entities import html5

# Only known tags are markup, because abstracts are full of other angle brackets.
_BOLD = "b|strong|bold"
_INLINE = (
    f"{_BOLD}|i|u|em|sub|sup|inf|scp|sc|small|span|italic|underline|monospace|ext-link|xref"
    r"|named-content|styled-content|inline-formula|mml:\w+"
)
_BLOCKS = (
    "p|br|div|h[1-6]|sec|section|title|section-title|abstract|abstracttext|para|simple-para"
    "|ul|ol|li|list|list-item"
)
_PREFIX = r"(?:jats:|ce:|ns\d:)?"
_TAG = re.compile(
    rf"<(?P<closes>/)?{_PREFIX}(?P<name>(?P<block>{_BLOCKS})|{_INLINE})"
    r"""(?P<attributes>(?:\s+[\w:-]+=(?:"[^"<>]*"|'[^'<>]*'))*)\s*/?>""",
    re.IGNORECASE,
)
_LABEL = re.compile(r'\slabel="([^"]+)"', re.IGNORECASE)  # PubMed's heading of a section
_SUPERSCRIPT = re.compile(rf"<{_PREFIX}sup>(.{{1,80}}?)</{_PREFIX}sup>", re.IGNORECASE)
_MATHML = re.compile(  # the start of a power or a fraction of a number
    r"<mml:(msup|mfrac)>(<mml:mrow>)?<mml:mn>(?P<number>[^<]+)</mml:mn>(?(2)</mml:mrow>)"
)
_RAISED = str.maketrans("0123456789+-\u2212\u2013", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
# A text that passed through two databases is often escaped twice.
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w+);")


def plain_text(text: str) -> str:
    r"""Return a title or an abstract without publishers' tags and entities.

    Headings and paragraphs get lines of their own, and superscripts are raised or follow ``^``.
    A tag that is never closed stays, like anything else that only looks like markup, so the result
    still needs escaping in HTML.

    Examples
    --------
    >>> plain_text("<h4>Aim</h4><i>E. coli</i> &amp; age <65, at 10<sup>6</sup>/ml")
    'Aim\nE. coli & age <65, at 10⁶/ml'
    >>> plain_text("10<sup>5.5</sup> uses of the <div> tag")
    '10^5.5 uses of the <div> tag'
    """
    if "&" in text:
        text = _ENTITY.sub(_character, text)
    if "<" in text:
        text = _SUPERSCRIPT.sub(_raised, text)
        text = _MATHML.sub(lambda m: m["number"] + ("^" if m[1] == "msup" else "/"), text)
        text = _without_tags(text)
    return text.strip()


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    if name.startswith("#"):
        return html.unescape(f"&{name};")
    return html5.get(f"{name};", entity[0].replace("&amp;", "&"))


def _raised(superscript: re.Match[str]) -> str:
    text = _TAG.sub("", superscript[1]).strip()
    if all(ord(character) in _RAISED for character in text):
        return text.translate(_RAISED)
    if re.fullmatch(r"\W+|st|nd|rd|th", text):  # these mean the same on the line
        return text
    following = superscript.string[superscript.end() : superscript.end() + 1]
    is_clear = re.fullmatch(r"\W?[\w.]+", text) and not following.isalnum()
    return f"^{text}" if is_clear else f"^({text})"


def _without_tags(text: str) -> str:
    """Drop the tags, except one that is never closed or opened: the text may be about it."""
    tags = list(_TAG.finditer(text))
    opened = {tag["name"].lower() for tag in tags if not tag["closes"]}
    closed = {tag["name"].lower() for tag in tags if tag["closes"]}
    names = (opened & closed) | {"br"}
    markup = [tag for tag in tags if tag["name"].lower() in names or _is_xml(tag)]
    if not markup:
        return text
    pieces = [text[: markup[0].start()]]
    ends = [tag.start() for tag in markup[1:]] + [len(text)]
    for tag, end in zip(markup, ends, strict=True):
        following = text[tag.end() : end]
        if piece := _gap(pieces[-1], tag, following) + following:
            pieces.append(piece)
    lines = map(str.strip, "".join(pieces).split("\n"))
    return "\n".join(filter(None, lines))


def _is_xml(tag: re.Match[str]) -> bool:
    return tag[0].endswith("/>") or ":" in tag[0].split()[0]


def _gap(before: str, tag: re.Match[str], after: str) -> str:
    """Return what takes the place of a tag between two pieces of text."""
    if tag["block"]:
        label = _LABEL.search(tag["attributes"])
        return f"\n{label[1]}\n" if label else "\n"
    if before[-1:].isdecimal() and after[:1].isdecimal():
        return " "
    # A heading in bold often touches the sentences around it.
    is_bold = tag["name"].lower() in _BOLD.split("|")
    has_ended = before.endswith((".", ":")) or (tag["closes"] and len(before) > 1)
    return " " if is_bold and has_ended and after[:1].isupper() else ""
