"""Puts results into the table of docs/performance.md, and draws the chart from that table."""

import math
import re
from html import escape
from pathlib import Path

from results import HEADER

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")

LINE_HEIGHT = 18
LABEL_WIDTH = 330
DOUBLING_WIDTH = 62
LEAST_RATIO, MOST_RATIO = 1 / 8, 16


def fields_of(line: str) -> list[str]:
    return [field.strip() for field in re.split(r"(?<!\\)\|", line)[1:-1]]


def position(ratio: float) -> float:
    doublings = math.log2(min(max(ratio, LEAST_RATIO), MOST_RATIO) / LEAST_RATIO)
    return round(LABEL_WIDTH + DOUBLING_WIDTH * doublings, 1)


def draw_bar(top: int, name: str, ratio: float, goal: float) -> str:
    left, right = sorted((position(1), position(ratio)))
    colour = "#2b7a4b" if ratio >= goal else "#c8751b"
    return (
        f'<text x="{LABEL_WIDTH - 8}" y="{top + 12}" text-anchor="end">{escape(name)}</text>'
        f'<rect x="{left}" y="{top + 2}" width="{right - left:.1f}" height="12" fill="{colour}"/>'
        f'<path d="M{position(goal)} {top}v16" stroke="black" stroke-width="2"/>'
        f'<text x="{max(right, position(goal)) + 6}" y="{top + 12}">{ratio:g}</text>'
    )


def draw_chart(lines: list[str]) -> str:
    """A bar for each goal of beating a peer, on a logarithmic scale, with a tick at the goal."""
    bars: list[str] = []
    for name, _, _, ratio, _, goal in map(fields_of, lines):
        if ratio and goal and float(goal.split()[0]) >= 1:
            top = LINE_HEIGHT * (len(bars) + 2)
            numbers = float(ratio.replace(",", "")), float(goal.split()[0])
            bars.append(draw_bar(top, name.replace("\\", ""), *numbers))
    height = LINE_HEIGHT * (len(bars) + 3)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{position(MOST_RATIO) + 50}" '
            f'height="{height}" font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<text x="{position(1)}" y="20" text-anchor="middle">'
            "Times as fast as the best peer. The tick is the goal.</text>",
            f'<path d="M{position(1)} 30V{height - 12}" stroke="gray"/>',
            *bars,
            "</svg>\n",
        ]
    )


def publish(measured: list[str]) -> None:
    """Lines that were not measured stay as they are."""
    before, _, rest = PAGE.read_text().partition(HEADER + "\n")
    table, _, after = ("\n" + rest).partition("\n\n")
    lines = {fields_of(line)[0]: line for line in table.strip().splitlines() + measured}
    PAGE.write_text("\n".join([before + HEADER, *lines.values(), "", after]))
    CHART.write_text(draw_chart(list(lines.values())))
