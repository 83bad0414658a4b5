"""Draws speed-ups as bars on a logarithmic axis, in SVG that needs no script, font or style."""

import math
from dataclasses import dataclass
from html import escape

from tables import ratio_text

WIDTH, ROW_HEIGHT = 860, 21
LABELS_END, AXIS_START, AXIS_END, PEERS_START = 300, 330, 690, 752
FASTER, LEVEL, SLOWER = "#2470b3", "#8c959f", "#d1571a"
INK, FAINT = "#1f2328", "#656d76"
NOISE = 1.03  # Sides that differ by less than this count as level.


@dataclass(frozen=True)
class Bar:
    label: str
    speedup: float
    peer: str


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def draw(parts: dict[str, list[Bar]]) -> str:
    """`parts` has the bars under each title."""
    powers = [math.log2(bar.speedup) for bars in parts.values() for bar in bars]
    least, most = min(math.floor(min(powers)), -1), max(math.ceil(max(powers)), 1)

    def place(speedup: float) -> float:
        return AXIS_START + (math.log2(speedup) - least) / (most - least) * (AXIS_END - AXIS_START)

    title = "Plait's speed-up over the fastest peer"
    shapes = [text(16, 28, title, 'font-size="17" font-weight="bold"')]
    y = 42
    for heading, bars in parts.items():
        y += ROW_HEIGHT
        shapes.append(text(16, y - 2, heading, 'font-weight="bold"'))
        top, bottom = y + 5, y + len(bars) * ROW_HEIGHT + 7
        for power in range(least, most + 1):
            x, colour = place(2.0**power), "#e4e7eb" if power else INK
            shapes.append(f'<path d="M{x:.1f} {top}V{bottom}" stroke="{colour}"/>')
            tick = f"{2.0**power:g}\N{MULTIPLICATION SIGN}"
            shapes.append(text(x, bottom + 15, tick, f'text-anchor="middle" fill="{FAINT}"'))
        for bar in bars:
            y += ROW_HEIGHT
            start, end = sorted((place(1), place(bar.speedup)))
            colour = FASTER if bar.speedup > NOISE else LEVEL if bar.speedup > 1 / NOISE else SLOWER
            box = f'x="{start:.1f}" y="{y - 12}" width="{max(end - start, 1.5):.1f}" height="15"'
            shapes.append(f'<rect {box} fill="{colour}"/>')
            shapes.append(text(LABELS_END, y, bar.label, 'text-anchor="end"'))
            shapes.append(text(end + 6, y, ratio_text(bar.speedup)))
            shapes.append(text(PEERS_START, y, bar.peer, f'fill="{FAINT}"'))
        y += ROW_HEIGHT + 8
    height = y + 6
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
            f' viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif"'
            f' font-size="13" fill="{INK}">',
            f"<title>{escape(title)}</title>",
            '<rect width="100%" height="100%" rx="6" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
