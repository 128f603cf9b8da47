"""Draws the README's chart from the figures of `compare.py --json`, and prints them as a Markdown table.

build_tools/bazel run //benchmarks:chart -- figures.json --svg docs/speedup.svg
"""

import argparse
import json
import math
from collections.abc import Iterator
from html import escape
from itertools import groupby
from pathlib import Path

from compare import Measurement, Row, geomean
from timing import print_table

# Mid-tones, which can be read on white and on black.
INK = "#768390"
PANELS = [("run_s", "Run speed-up", "#d9662b"), ("compile_s", "Compile speed-up", "#3b88d8")]

NAMES_WIDTH, PANEL_WIDTH, LABEL_WIDTH = 270, 300, 50
TOP, LINE, FAMILY_GAP = 50, 16, 8


def read_rows(file: Path) -> list[Row]:
    """Ordered by family, and within it from the largest speed-up."""
    rows = [
        Row(row["family"], row["name"], Measurement(**row["baseline"]), Measurement(**row["candidate"]))
        for row in json.loads(file.read_text())
    ]
    return sorted(rows, key=lambda row: (row.family, -row.ratio("run_s")))


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y + 4}" {attributes}>{escape(content)}</text>'


def panel(left: int, lines: list[tuple[int, Row]], figure: str, title: str, colour: str) -> Iterator[str]:
    """Bars on a logarithmic axis. They start at 1x, so a slow-down points left."""
    rows = [row for _, row in lines]
    octaves = [0, *(math.log2(row.ratio(figure)) for row in rows)]
    least, most = math.floor(min(octaves)), max(*octaves, 1)
    scale = (PANEL_WIDTH - LABEL_WIDTH) / (most - least)
    origin = left - least * scale
    heading = f"{title}, geomean {geomean(rows, figure):.1f}×"
    yield text(left, 12, heading, f'font-size="14" font-weight="bold" fill="{colour}"')
    for octave in range(least, math.floor(most) + 1, math.ceil(36 / scale)):
        x = origin + octave * scale
        yield text(x, TOP - 18, f"{2**octave:g}×", 'text-anchor="middle"')
        yield f'<path d="M{x:.1f} {TOP - 8}V{lines[-1][0] + LINE // 2}" stroke="{INK}" opacity="0.25"/>'
    for y, row in lines:
        length = math.log2(row.ratio(figure)) * scale
        yield f'<path d="M{origin:.1f} {y}h{length:.1f}" stroke="{colour}" stroke-width="{LINE - 5}"/>'
        yield text(origin + max(length, 0) + 4, y, f"{row.ratio(figure):.1f}×")


def chart(rows: list[Row]) -> Iterator[str]:
    lines: list[tuple[int, Row]] = []
    names, y = [], TOP
    for family, members in groupby(rows, lambda row: row.family):
        names.append(text(4, y, family, 'font-weight="bold"'))
        for row in members:
            names.append(text(NAMES_WIDTH - 10, y, row.name, 'text-anchor="end"'))
            lines.append((y, row))
            y += LINE
        y += FAMILY_GAP
    width = NAMES_WIDTH + len(PANELS) * PANEL_WIDTH
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y}" viewBox="0 0 {width} {y}"'
        f' font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}">'
    )
    yield "<title>Kiln's speed-up over stock XLA in run time and compile time, by workload</title>"
    yield from names
    for index, (figure, title, colour) in enumerate(PANELS):
        yield from panel(NAMES_WIDTH + index * PANEL_WIDTH, lines, figure, title, colour)
    yield "</svg>\n"


def table(rows: list[Row]) -> Iterator[list[str]]:
    for row in rows:
        stock, kiln = row.baseline, row.candidate
        yield [
            f"`{row.family}/{row.name}`",
            *(f"{side.run_s * 1e3:.2f}" for side in (stock, kiln)),
            f"{row.ratio('run_s'):.2f}x",
            *(f"{side.compile_s * 1e3:.0f}" for side in (stock, kiln)),
            f"{row.ratio('compile_s'):.1f}x",
            *(f"{side.peak_mb:.0f}" for side in (stock, kiln)),
        ]


def summary(rows: list[Row]) -> Iterator[list[str]]:
    families = {family: list(members) for family, members in groupby(rows, lambda row: row.family)}
    for name, part in (families | {"**All**": rows}).items():
        yield [name, *(f"{geomean(part, figure):.2f}x" for figure in ("run_s", "compile_s", "peak_mb"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("figures", type=Path, help="the file that compare.py --json wrote")
    parser.add_argument("--svg", type=Path, help="where to write the chart")
    options = parser.parse_args()
    rows = read_rows(options.figures)
    if options.svg:
        options.svg.write_text("\n".join(chart(rows)), encoding="utf-8")
    print_table(
        ["Geometric mean of stock over Kiln", "Run time", "Compile time", "Peak memory"], summary(rows)
    )
    headings = ["Workload", "Run: stock (ms)", "Kiln (ms)", "Speed-up"]
    headings += ["Compile: stock (ms)", "Kiln (ms)", "Speed-up", "Peak: stock (MB)", "Kiln (MB)"]
    print_table(headings, table(rows))


if __name__ == "__main__":
    main()
