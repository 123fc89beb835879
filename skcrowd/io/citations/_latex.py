"""Turn the LaTeX in a BibTeX field into the text that it stands for."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from skcrowd._utils.optional import require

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
