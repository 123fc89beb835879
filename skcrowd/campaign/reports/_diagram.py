"""The flow diagram as SVG, laid out like the template of PRISMA 2020 (Page et al., 2021)."""

from itertools import pairwise
from textwrap import wrap
from typing import NamedTuple, TypeAlias

from skcrowd.campaign.reports._charts import svg_text

# In pixels: where the first column starts, a box's width, the space between boxes, and a line.
LEFT, WIDTH, GAP, LINE = 44, 310, 32, 18
CHARACTERS = 44  # in a line of a box
INDENT = 12
HEADING = 30  # the height of a branch's heading
# The template's phases, each with its first and its last row of boxes.
PHASES = {"Identification": (0, 0), "Screening": (1, 3), "Included": (4, 4)}


class Line(NamedTuple):
    """A count in the diagram, or one `detail` of it. Without `n`, it is the user's to fill in."""

    title: str
    n: int | None = None
    level: int = 0  # of its indent
    detail: str = ""


Box: TypeAlias = list[Line]


def flow_diagram(branches: dict[str, list[tuple[Box, Box]]], note: str) -> str:
    """Draw branches side by side, with a step for each row. All end in the first one's last box."""
    columns = [
        [_lines(step[side]) for step in steps] for steps in branches.values() for side in (0, 1)
    ]
    heights = [max(LINE * max(map(len, row)) + 20, 56) for row in zip(*columns, strict=True)]
    heights[0], heights[-1] = max(heights[0], 110), max(heights[-1], 80)  # for the phases' names
    tops = [HEADING + 16 + sum(heights[:row]) + GAP * row for row in range(len(heights))]
    lefts = [LEFT + (WIDTH + GAP) * column for column in range(len(columns))]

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
            parts.append(_arrow(f"{start}V{tops[-1] + heights[-1] / 2}H{LEFT + WIDTH}", "left"))

    width, bottom = lefts[-1] + WIDTH + 2, tops[-1] + heights[-1] + 4
    for line in wrap(note, 2 * CHARACTERS + 10):
        bottom += LINE
        parts.append(svg_text(LEFT, bottom, line, "start"))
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
