"""The report's charts, as SVG that needs no script and no plotting library."""

from collections.abc import Iterable, Mapping

from markupsafe import escape

WIDTH, HEIGHT = 440, 250
LEFT, RIGHT, TOP, BOTTOM = 68, 410, 30, 205
COLOURS = ("#0b6aa8", "#c25e00", "#8b949e")


def line_chart(
    lines: Mapping[str, Iterable[tuple[float, float]]], x_label: str, right: int, top: float
) -> str:
    """Draw up to three lines through their points, on axes from zero to `right` and to `top`."""

    def across(x: float) -> float:
        return LEFT + x / max(right, 1) * (RIGHT - LEFT)

    def up(y: float) -> float:
        return BOTTOM - y / top * (BOTTOM - TOP)

    parts = [svg_text(across(x), BOTTOM + 17, f"{x:,}") for x in (0, right // 2, right)]
    parts.append(svg_text((LEFT + RIGHT) / 2, HEIGHT - 8, x_label))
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
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{x_label}">'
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
