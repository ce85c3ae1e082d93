"""Draws the ratios in the benchmark's JSON files as an SVG chart, one block for each file.

python3 docs/tools/draw_speed.py gpu.json cpu.json > docs/speed.svg
"""

import json
import math
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

WIDTH, LEFT, RIGHT, BAR, GAP = 860, 230, 150, 12, 7
LEAST, MOST = 1 / 8, 8
FASTER, SLOWER, INK, GRID = "#1b7837", "#b35806", "#222", "#ddd"


def x_of(ratio: float) -> float:
    """On a logarithmic scale, so that half as fast looks as large as twice as fast."""
    share = math.log(min(max(ratio, LEAST), MOST) / LEAST) / math.log(MOST / LEAST)
    return LEFT + share * (WIDTH - LEFT - RIGHT)


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    style = f'text-anchor="{anchor}" font-weight="{weight}" fill="{INK}"'
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(y: float, peer: str, ratio: float) -> Iterator[str]:
    left, right = sorted((x_of(1), x_of(ratio)))
    place = f'x="{left:.1f}" y="{y}" width="{max(right - left, 1):.1f}" height="{BAR - 2}"'
    yield f'<rect {place} fill="{FASTER if ratio >= 1 else SLOWER}"/>'
    yield text(right + 5, y + BAR - 3, f"{ratio:.2f} of {peer}")


def block(report: dict[str, Any], top: int) -> tuple[list[str], int]:
    """The shapes for one device, and where they end."""
    shapes, y = [text(10, top + 20, report["device"], weight="bold")], top + 30
    for name, row in report.items():
        if not isinstance(row, dict) or not row.get("ratios"):
            continue
        shapes.append(text(LEFT - 10, y + BAR - 3, name, "end"))
        for peer, ratio in row["ratios"].items():
            shapes += bar(y, peer, ratio)
            y += BAR
        y += GAP
    grid = []
    for ratio in (2.0**power for power in range(-3, 4)):
        x, colour = x_of(ratio), INK if ratio == 1 else GRID
        grid.append(f'<path d="M{x:.0f} {top + 25}V{y}" stroke="{colour}"/>')
        grid.append(text(x, top + 20, f"{ratio:g}", "middle"))
    return grid + shapes, y + 10


def main() -> None:
    title = "clq's speed over each peer's: left of 1, clq is slower. Bars end at 1/8 and at 8."
    shapes, height = [text(10, 18, title)], 25
    for path in sys.argv[1:]:
        more, height = block(json.loads(Path(path).read_text()), height)
        shapes += more
    size = f'width="{WIDTH}" height="{height}"'
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    )
    print(f'<rect {size} fill="white"/>', *shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
