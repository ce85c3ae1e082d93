"""Draws one device's slices as SVG: clq trace | python3 docs/tools/draw_trace.py > slices.svg"""

import json
import sys
from collections.abc import Iterator
from html import escape
from typing import Any

WIDTH, HEIGHT = 900, 320
LEFT, RIGHT, TOP, BOTTOM = 56, 880, 64, 274
COLOURS = ["#999999", "#0072b2", "#56b4e9", "#e69f00", "#d55e00", "#009e73", "#cc79a7"]

Event = dict[str, Any]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'
    )


def ticks(most: float) -> Iterator[float]:
    step = min(s * 10.0**e for e in range(-3, 9) for s in (1, 2, 5) if most / (s * 10.0**e) < 9)
    return (step * i for i in range(int(most / step) + 1))


class Chart:
    """A slice is a bar that is as wide, and as tall, as it took. Times are in milliseconds."""

    def __init__(self, slices: list[Event]) -> None:
        self.slices = slices
        self.start_us = slices[0]["ts"]
        self.span: float = (slices[-1]["ts"] + slices[-1]["dur"] - self.start_us) / 1e3
        self.budget = slices[-1]["args"]["budget_ms"]
        self.tallest: float = 1.15 * max(self.budget, *(s["dur"] / 1e3 for s in slices))

    def x(self, ms: float) -> float:
        return LEFT + (RIGHT - LEFT) * ms / self.span

    def y(self, ms: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * ms / self.tallest

    def axes(self) -> Iterator[str]:
        for ms in ticks(self.tallest):
            yield box(LEFT, self.y(ms), RIGHT - LEFT, 1, "#e4e4e4")
            yield text(LEFT - 6, self.y(ms) + 4, f"{ms:g} ms", "end")
        for ms in ticks(self.span):
            yield box(self.x(ms), BOTTOM, 1, 5, "#444")
            yield text(self.x(ms), BOTTOM + 19, f"{ms:g}", "middle")
        yield text((LEFT + RIGHT) / 2, HEIGHT - 8, "ms since the first slice", "middle")
        yield box(LEFT, self.y(self.budget), RIGHT - LEFT, 1.5, "#c00")
        yield text(RIGHT, self.y(self.budget) - 5, "budget", "end")

    def bars(self) -> Iterator[str]:
        colours = {"transfers": COLOURS[0]}
        yield '<g id="slices">'
        for event in self.slices:
            name = event["name"] if event["cat"] == "kernel" else "transfers"
            colour = colours.setdefault(name, COLOURS[len(colours) % len(COLOURS)])
            start, ms = (event["ts"] - self.start_us) / 1e3, event["dur"] / 1e3
            width = max(self.x(ms) - LEFT - 1, 0.6)
            yield box(self.x(start), self.y(ms), width, BOTTOM - self.y(ms), colour)
        yield "</g>"
        x = LEFT
        for name, colour in colours.items():
            yield box(x, 36, 12, 12, colour) + text(x + 17, 47, name)
            x += 40 + 7 * len(name)


def main() -> None:
    events = json.load(sys.stdin)["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    if not slices:
        sys.exit("the trace has no slices")
    device = slices[0]["pid"]
    name = next(e for e in events if e["pid"] == device and e["name"] == "process_name")
    chart = Chart([event for event in slices if event["pid"] == device])
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}"'
        ' font-family="sans-serif" font-size="13">',
        box(0, 0, WIDTH, HEIGHT, "white"),
        text(LEFT, 22, f"The time of each of {len(chart.slices)} slices on {name['args']['name']}"),
        *chart.axes(),
        *chart.bars(),
        "</svg>",
        sep="\n",
    )


if __name__ == "__main__":
    main()
