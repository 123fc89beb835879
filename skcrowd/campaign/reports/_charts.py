"""The report's charts, as SVG that needs no script and no plotting library."""

from html import escape

import numpy as np
import pandas as pd

from skcrowd._utils import Array

WIDTH, HEIGHT = 440, 250
LEFT, RIGHT, TOP, BOTTOM = 68, 410, 30, 205
BLUE, ORANGE, GREY = "#0b6aa8", "#c25e00", "#8b949e"
N_BINS = 20


def histogram(probability: Array, included: Array) -> str:
    """Draw the items by probability. Most are near zero, so the counts are on a log scale."""
    bins = np.minimum((probability * N_BINS).astype(int), N_BINS - 1)
    counts = [np.bincount(bins[side], minlength=N_BINS) for side in (~included, included)]
    decades = len(str(np.max(counts)))
    width = (RIGHT - LEFT) / N_BINS / 2

    def height(count: float) -> float:
        return (np.log10(count) + 0.3) / (decades + 0.3)  # a count of one still shows

    marks = [
        f'<rect x="{_x(i / N_BINS) + side * width:.1f}" y="{_y(height(count)):.1f}" '
        f'width="{width - 1:.1f}" height="{BOTTOM - _y(height(count)):.1f}" fill="{colour}">'
        f"<title>{count:,} items</title></rect>"
        for side, colour in enumerate((GREY, BLUE))
        for i, count in enumerate(counts[side])
        if count
    ]
    return _chart(
        marks,
        "Probability that the item is relevant",
        {share: f"{share:g}" for share in (0, 0.25, 0.5, 0.75, 1)},
        {height(10**power): f"{10**power:,}" for power in range(decades + 1)},
        {"excluded": GREY, "included": BLUE},
    )


def progress(shares: pd.DataFrame) -> str:
    """Draw up to three columns of shares against an index of votes."""
    most = max(shares.index.max(), 1)
    legend = dict(zip(shares.columns, (BLUE, ORANGE, GREY), strict=False))
    marks = []
    for name, colour in legend.items():
        points = [(_x(votes / most), _y(share)) for votes, share in shares[name].items()]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        marks.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        marks.append(f'<circle cx="{points[-1][0]}" cy="{points[-1][1]}" r="3" fill="{colour}"/>')
    return _chart(
        marks,
        "Votes",
        {votes / most: f"{votes:,}" for votes in (0, most // 2, most)},
        {share: f"{share:g}" for share in (0, 0.25, 0.5, 0.75, 1)},
        legend,
    )


def finds(found_at: Array, n_answers: int, n_left: int) -> str:
    """Draw the records found against the answers given, and the answers that are still foreseen."""
    most, top = max(n_answers + n_left, 1), max(len(found_at), 1)
    steps = "".join(
        f"H{_x(at / most):.1f}V{_y(n / top):.1f}" for n, at in enumerate(found_at.tolist(), 1)
    )
    now = _x(n_answers / most)
    marks = [
        f'<path d="M{LEFT} {BOTTOM}{steps}H{now:.1f}" fill="none" stroke="{BLUE}" '
        'stroke-width="2"/>',
        f'<rect x="{now:.1f}" y="{TOP}" width="{RIGHT - now:.1f}" height="{BOTTOM - TOP}" '
        f'fill="{GREY}" opacity="0.2"/>',
    ]
    return _chart(
        marks,
        "Readings",
        {at / most: f"{at:,}" for at in (0, most // 2, most)},
        {n / top: f"{n:,}" for n in (0, top // 2, top)},
        {"included records found": BLUE} | ({"still to read": GREY} if n_left else {}),
    )


def interval(lower: float, estimate: float, upper: float) -> str:
    """Draw an estimate between 0 and 1 with its interval, small enough for a table cell."""
    return (
        '<svg class="interval" viewBox="-4 0 108 10" aria-hidden="true">'
        '<path d="M0 5H100M50 1V9" stroke="#d0d7de"/>'
        f'<path d="M{100 * lower:.1f} 5H{100 * upper:.1f}" stroke="{BLUE}" stroke-width="2"/>'
        f'<circle cx="{100 * estimate:.1f}" cy="5" r="2.5" fill="{BLUE}"/></svg>'
    )


def _chart(
    marks: list[str],
    x_label: str,
    x_ticks: dict[float, str],
    y_ticks: dict[float, str],
    legend: dict[str, str],
) -> str:
    keys = "".join(
        f'<tspan fill="{colour}" dx="8">&#9632;</tspan> {escape(name)} '
        for name, colour in legend.items()
    )
    parts = [
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{x_label}">',
        *(f'<path d="M{LEFT} {_y(at):.1f}H{RIGHT}" stroke="#e4e8ec"/>' for at in (0, *y_ticks)),
        *(svg_text(LEFT - 6, _y(at) + 4, label, "end") for at, label in y_ticks.items()),
        *(svg_text(_x(at), BOTTOM + 17, label, "middle") for at, label in x_ticks.items()),
        svg_text(_x(0.5), HEIGHT - 8, x_label, "middle"),
        svg_text(LEFT - 8, 14, keys, "start"),
        *marks,
        "</svg>",
    ]
    return "".join(parts)


def svg_text(x: float, y: float, markup: str, anchor: str = "middle") -> str:
    """Place a line of text, which must be escaped already."""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{markup}</text>'


def _x(share: float) -> float:
    return LEFT + share * (RIGHT - LEFT)


def _y(share: float) -> float:
    return BOTTOM - share * (BOTTOM - TOP)
