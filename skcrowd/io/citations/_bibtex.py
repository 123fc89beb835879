"""Read the entries of a BibTeX file, and turn their LaTeX into text."""

import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from skcrowd._utils.optional import require

# The fields that may hold each column, in order of preference.
BIBTEX = {name: [name] for name in ("type", "key", "title", "abstract", "volume", "pages")} | {
    "authors": ["author"],
    "year": ["year", "date"],
    "journal": ["journal", "journaltitle", "booktitle"],
    "issue": ["number", "issue"],
    "pubmed_id": ["pmid", "pubmed_id", "pubmed-id"],
    **{name: [name] for name in ("doi", "url", "keywords", "publisher", "issn", "language")},
}
_QUIET = logging.NullHandler()
_ADVICE = "Mend it, or export the references as RIS."
# Commands that change the look of a text and not its characters.
_STYLES = (
    "it em bf rm sc sf sl tt itshape bfseries upshape scshape normalfont small relax protect "
    "textup textmd textnormal textsf texttt textsubscript mbox hbox mkbibemph mkbibquote"
)
_SIGNS = {"textless": "<", "textgreater": ">", "lt": "<", "gt": ">", "textsuperscript": "^"}
_COMMAND = re.compile(r"(?:\\ensuremath\{)?\\([a-zA-Z]+)\}?")
# Dollar signs around a formula, or else a single one. An amount such as "$5 to $9" is no formula.
_DOLLARS = re.compile(
    r"""(?<!\\)\$(
        \s*(?:\\[a-zA-Z]|[<>=^_])[^$]*          # starts with a command or a sign
        | [^\s\d$](?:[^$]*[^\s$])?              # or with a letter, and touches both dollars
        | \d(?>[^$]*(?:\\(?!text)[a-zA-Z]|[\^_]))[^$]*(?<!\s)(?!\$\d)  # or a number with a command
        | [\d.]+
    )(?<!\\)\$|(?<!\\)\$""",
    re.VERBOSE,
)


def parse_bibtex(path: Path, text: str) -> dict[int, dict[str, list[str]]]:
    """Return each entry's type, key and known fields, under the number of its first line."""
    bibtexparser = require("bibtexparser", "formats")
    model = bibtexparser.model
    logging.getLogger("bibtexparser").addHandler(_QUIET)  # what it logs is raised below
    strings: dict[str, str] = {}
    records: dict[int, dict[str, list[str]]] = {}
    wanted = {name for names in BIBTEX.values() for name in names}
    line = 0
    for block in bibtexparser.parse_string(text, parse_stack=[]).blocks:  # as they were typed
        # Databases make keys from the author and the year, so they repeat.
        if isinstance(block, model.DuplicateBlockKeyBlock):
            block = block.ignore_error_block
        elif isinstance(block, model.ParsingFailedBlock):
            raise ValueError(
                f"{path}, line {block.start_line + 1}: this BibTeX entry is cut short or repeats "
                f"a field. {_ADVICE}"
            )
        if isinstance(block, model.String):
            strings[block.key.lower()] = _evaluate(block.value, strings)
        if not isinstance(block, model.Entry):
            continue
        line = max(block.start_line, line) + 1  # entries may share a line
        record = {"type": [block.entry_type], "key": [block.key]}
        for field in block.fields:
            name = re.sub(r"%.*\s*", "", field.key).lower()  # without the comments above it
            value = str(field.value)
            # Where a comma is missing, the parser takes what follows for part of a name or a value.
            if "\n" in name or len(_split(value, "=", heeds_quotes=True)) > 1:
                raise ValueError(
                    f"{path}, line {line}: this entry lacks a comma, or has stray text, near "
                    f"{name[:40]!r}. {_ADVICE}"
                )
            if name not in wanted or name in record:
                continue
            try:
                record[name] = _values(name, _evaluate(value, strings))
            except Exception as error:  # a command without arguments trips pylatexenc in many ways
                raise ValueError(
                    f"{path}, line {line}: this entry has LaTeX that cannot be read. {_ADVICE}"
                ) from error
        records[line] = record
    if not records:
        raise ValueError(f"{path} has no records; expected entries such as '@article{{'.")
    return records


def _evaluate(value: str, strings: dict[str, str]) -> str:
    """Join the parts of a value: texts in braces or quotes, numbers, and the names of strings."""
    texts = []
    for part in _split(value, "#", heeds_quotes=True):
        if part[:1] + part[-1:] in ("{}", '""'):
            texts.append(part[1:-1])
        else:
            texts.append(strings.get(part.lower(), part))
    return "".join(texts)


def _values(name: str, latex: str) -> list[str]:
    latex = " ".join(latex.split())
    if name in ("doi", "url"):
        return [re.sub(r"[{}\\]", "", latex)]
    if name == "author":
        return [latex_to_text(author) for author in _split(latex, " and ")]
    return [latex_to_text(latex)]


def _split(text: str, separator: str, heeds_quotes: bool = False) -> list[str]:
    """Split at a separator, in any case, except where braces or quotes protect it."""
    parts = []
    start = 0
    depth = 0
    is_quoted = False
    for token in re.finditer(rf'\\[{{}}"]|[{{}}"]|{separator}', text, re.IGNORECASE):
        if token[0] == "{":
            depth += 1
        elif token[0] == "}":
            depth -= 1
        elif token[0] == '"' and heeds_quotes and depth == 0:
            is_quoted = not is_quoted
        elif token[0].lower() == separator and depth == 0 and not is_quoted:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]


def latex_to_text(latex: str) -> str:
    r"""Return a field's text. A command that is not known stays as it is.

    Examples
    --------
    >>> latex_to_text(r"{\textgreater}5% of $\alpha$-cells, for $5 to $9")
    '>5% of α-cells, for $5 to $9'
    """  # noqa: RUF002
    # Exports leave these signs unescaped, and LaTeX would drop the text after a per cent sign.
    latex = re.sub(r"(?<!\\)([%&#])", r"\\\1", latex)
    latex = _DOLLARS.sub(lambda found: found[0] if found[1] else r"\$", latex)
    latex = re.sub(r"(?<![^\s(])~(?=\d)", r"{\\textasciitilde}", latex)  # "about", not a space
    return " ".join(_converter().latex_to_text(latex).split())


@cache
def _converter() -> Any:
    """Teach pylatexenc to read every command that it can write, which covers most signs."""
    reader = require("pylatexenc.latex2text", "formats")
    writer = require("pylatexenc.latexencode", "formats")
    context = reader.get_default_latex_context_db()
    texts: dict[str, str] = {}
    for code, latex in writer.get_builtin_uni2latex_dict().items():
        command = _COMMAND.fullmatch(latex)
        if command and context.get_macro_spec(command[1]) is None:
            texts.setdefault(command[1], chr(code))
    texts |= dict.fromkeys(_STYLES.split(), "") | _SIGNS | {"textasciitilde": "~"}
    # Given as functions, because pylatexenc takes a per cent sign in a string for a placeholder.
    macros = [reader.MacroTextSpec(name, _replacement(text)) for name, text in texts.items()]
    context.add_context_category("signs", macros=macros, prepend=True)
    context.set_unknown_macro_spec(reader.MacroTextSpec("", _as_typed))
    return reader.LatexNodes2Text(context, math_mode="text")


def _replacement(text: str) -> Callable[..., str]:
    return lambda node, l2tobj: text + _arguments(node, l2tobj)


def _as_typed(node: Any, l2tobj: Any) -> str:
    name = f"\\{node.macroname} " if node.macroname.isalpha() else ""
    return name + _arguments(node, l2tobj)


def _arguments(node: Any, converter: Any) -> str:
    """Return the text of a command's arguments, which pylatexenc would drop."""
    arguments = node.nodeargd.argnlist if node.nodeargd else []
    return converter.nodelist_to_text([argument for argument in arguments if argument])
