"""Templates, and SVG that needs no script or plotting library. What a user wrote is escaped."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from math import isnan
from textwrap import wrap
from typing import NamedTuple, TypeAlias

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import escape

from skcrowd import __version__
from skcrowd.campaign.decisions._auditing import rounded_down
from skcrowd.campaign.storage._settings import amount

# In pixels: a chart, and the edges of its axes.
CHART_WIDTH, CHART_HEIGHT = 440, 250
LEFT, RIGHT, TOP, BOTTOM = 68, 410, 30, 205
COLOURS = ("#0b6aa8", "#c25e00", "#8b949e")
# In the diagram: its left margin, a box's width, the space between boxes, and a line.
MARGIN, WIDTH, GAP, LINE = 44, 310, 32, 18
CHARACTERS = 44  # in a line of a box
INDENT = 12
HEADING = 30  # the height of a branch's heading
# The template's phases, each with its first and its last row of boxes.
PHASES = {"Identification": (0, 0), "Screening": (1, 3), "Included": (4, 4)}


def line_chart(
    lines: Mapping[str, Iterable[tuple[float, float]]], x_label: str, right: int, top: float
) -> str:
    """Draw up to three lines through their points, on axes from zero to `right` and to `top`."""

    def across(x: float) -> float:
        return LEFT + x / max(right, 1) * (RIGHT - LEFT)

    def up(y: float) -> float:
        return BOTTOM - y / top * (BOTTOM - TOP)

    parts = [svg_text(across(x), BOTTOM + 17, f"{x:,}") for x in (0, right // 2, right)]
    parts.append(svg_text((LEFT + RIGHT) / 2, CHART_HEIGHT - 8, x_label))
    for y in (0, top / 2, top):
        parts.append(f'<path d="M{LEFT} {up(y):.1f}H{RIGHT}" stroke="#e4e8ec"/>')
        parts.append(svg_text(LEFT - 6, up(y) + 4, f"{y:,g}", "end"))
    legend = ""
    for (name, points), colour in zip(lines.items(), COLOURS, strict=False):
        places = [(across(x), up(y)) for x, y in points]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<circle cx="{places[-1][0]}" cy="{places[-1][1]}" r="3" fill="{colour}"/>')
        legend += f'<tspan fill="{colour}" dx="8">&#9632;</tspan> {escape(name)} '
    return (
        f'<svg viewBox="0 0 {CHART_WIDTH} {CHART_HEIGHT}" role="img" aria-label="{x_label}">'
        f'{"".join(parts)}<text x="{LEFT - 8}" y="14">{legend}</text></svg>'
    )


def interval(lower: float, estimate: float, upper: float) -> str:
    """Draw an estimate between 0 and 1 with its interval, small enough for a table cell."""
    blue = COLOURS[0]
    return (
        '<svg class="interval" viewBox="-4 0 108 10" aria-hidden="true">'
        '<path d="M0 5H100M50 1V9" stroke="#d0d7de"/>'
        f'<path d="M{100 * lower:.1f} 5H{100 * upper:.1f}" stroke="{blue}" stroke-width="2"/>'
        f'<circle cx="{100 * estimate:.1f}" cy="5" r="2.5" fill="{blue}"/></svg>'
    )


def svg_text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    """Place a line of plain text."""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


class Line(NamedTuple):
    """A count in the diagram, or one `detail` of it. Without `n`, it is the user's to fill in."""

    title: str
    n: int | None = None
    level: int = 0  # of its indent
    detail: str = ""


Box: TypeAlias = list[Line]


def flow_diagram(branches: dict[str, list[tuple[Box, Box]]], note: str) -> str:
    """Draw the template of PRISMA 2020 (Page et al., 2021).

    Its branches stand side by side, with a step in each row, and end in the first one's last box.
    """
    columns = [
        [_lines(step[side]) for step in steps] for steps in branches.values() for side in (0, 1)
    ]
    heights = [max(LINE * max(map(len, row)) + 20, 56) for row in zip(*columns, strict=True)]
    heights[0], heights[-1] = max(heights[0], 110), max(heights[-1], 80)  # for the phases' names
    tops = [HEADING + 16 + sum(heights[:row]) + GAP * row for row in range(len(heights))]
    lefts = [MARGIN + (WIDTH + GAP) * column for column in range(len(columns))]

    parts = []
    for name, (first, last) in PHASES.items():
        height = tops[last] + heights[last] - tops[first]
        mid = tops[first] + height / 2
        parts.append(_rectangle(2, tops[first], 30, height, 'rx="6" fill="#d6e6f2"'))
        parts.append(f'<g transform="translate(22 {mid}) rotate(-90)">{svg_text(0, 0, name)}</g>')
    for left, column in zip(lefts, columns, strict=True):
        for top, height, lines in zip(tops, heights, column, strict=True):
            parts += _box(left, top, height, lines)
    for branch, heading in enumerate(branches):
        left, main, side = lefts[2 * branch], columns[2 * branch], columns[2 * branch + 1]
        parts.append(_rectangle(left, 2, 2 * WIDTH + GAP, HEADING, 'rx="8" fill="#fbe7b2"'))
        parts.append(svg_text(left + WIDTH + GAP / 2, 22, heading))
        rows, centre = [row for row, lines in enumerate(main) if lines], left + WIDTH / 2
        for above, below in pairwise(rows):
            parts.append(_arrow(f"M{centre} {tops[above] + heights[above]}V{tops[below]}", "down"))
        for row in (row for row, lines in enumerate(side) if lines):
            parts.append(_arrow(f"M{left + WIDTH} {tops[row] + heights[row] / 2}h{GAP}", "right"))
        if branch:
            start = f"M{centre} {tops[rows[-1]] + heights[rows[-1]]}"
            parts.append(_arrow(f"{start}V{tops[-1] + heights[-1] / 2}H{MARGIN + WIDTH}", "left"))

    width, bottom = lefts[-1] + WIDTH + 2, tops[-1] + heights[-1] + 4
    for line in wrap(note, 2 * CHARACTERS + 10):
        bottom += LINE
        parts.append(svg_text(MARGIN, bottom, line, "start"))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 6}" '
        f'width="{width}" height="{bottom + 6}" role="img" aria-label="PRISMA 2020 flow diagram">'
        f'<g font-family="Arial, sans-serif" font-size="13" fill="black">{"".join(parts)}</g></svg>'
    )


def _lines(box: Box) -> list[tuple[int, str]]:
    """Wrap the text of a box into lines, each with its indent."""
    lines = []
    for title, n, level, detail in box:
        name = "".join(c if c.isprintable() else " " for c in detail or title)
        number = "\xa0" * 6 if n is None else f"{n:,}"
        text = name if name.endswith(":") else f"{name} (n\xa0=\xa0{number})"
        lines += [(INDENT * level, line) for line in wrap(text, CHARACTERS - 2 * level)]
    return lines


def _box(left: int, top: int, height: int, lines: list[tuple[int, str]]) -> list[str]:
    if not lines:
        return []
    first = top + (height - LINE * len(lines)) / 2 + 13
    return [
        _rectangle(left, top, WIDTH, height, 'fill="white" stroke="black"'),
        *(
            svg_text(left + 10 + indent, first + LINE * number, line, "start")
            for number, (indent, line) in enumerate(lines)
        ),
    ]


def _rectangle(left: float, top: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{left}" y="{top}" width="{width}" height="{height}" {style}/>'


def _arrow(path: str, direction: str) -> str:
    head = {"down": "l-4 -8m8 0l-4 8", "right": "l-8 -4m0 8l8 -4", "left": "l8 -4m0 8l-8 -4"}
    return f'<path d="{path}{head[direction]}" stroke="black" fill="none"/>'


def counted(n: float, noun: str, plural: str = "") -> str:
    """Write "1 record" or "2,000 records"."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def figure(value: float) -> str:
    """Write a measure with two decimals."""
    return "undefined" if isnan(value) else f"{value:.2f}"


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(amount=amount, counted=counted, figure=figure, rounded_down=rounded_down)
TEMPLATES.globals.update(interval=interval, version=__version__)
