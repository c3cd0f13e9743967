"""Draws docs/speed.svg: a dot for each read and write of measured data, at blazarr's lead."""

from __future__ import annotations

import math
from collections import Counter

from report import Outcome, standing
from results import ROOT, Row

FILE = ROOT / "docs/speed.svg"
ENCODINGS = {
    "default": "each library's default",
    "zstd": "zstd",
    "blosc": "blosc with LZ4",
    "bitshuffle": "blosc with bit shuffle",
    "gzip": "gzip",
}
KINDS = {
    f"measured/{action}-{encoding}": f"{action.title()} {words}"
    for action in ("read", "write")
    for encoding, words in ENCODINGS.items()
}
# Okabe and Ito's colours, which are told apart with any colour vision.
COLOURS = {
    "TensorStore": "#0072b2",
    "zarrista": "#e69f00",
    "zarrs": "#009e73",
    "zarr-python": "#cc79a7",
}
LIBRARIES = {"tensorstore": "TensorStore", "zarr": "zarr-python", "zarr-fused": "zarr-python"}
WIDTH, MARGIN, LEFT, RIGHT, TOP, PITCH = 800, 20, 220, 570, 122, 32
LEADS_END = 675
RADIUS = 4.5
INK, FAINT, LINE, LOSS = "#1f2328", "#59636e", "#d8dee4", "#b42318"


def text(x: float, y: float, words: str, anchor: str = "start", **style: object) -> str:
    more = "".join(f' {key.replace("_", "-")}="{value}"' for key, value in style.items())
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{more}>{words}</text>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{RADIUS}" fill="{colour}" stroke="#fff"/>'


def library(row: Row) -> str:
    return LIBRARIES.get(row.peer, row.peer)


def times(lead: float) -> str:
    return f"{lead:.{2 if lead < 1.095 else 1 if lead < 9.95 else 0}f}"


def spread(places: list[float]) -> list[float]:
    """For each place along a row, the offset across it that overlaps the others least."""
    placed: list[tuple[float, float]] = []
    for x in places:

        def room(y: float, x: float = x) -> float:
            return min([1.6 * RADIUS, *(math.dist((x, y), other) for other in placed)])

        placed.append((x, max((0, -7.5, 7.5, -4, 4, -11, 11), key=room)))
    return [y for _, y in placed]


class Chart:
    def __init__(self, outcome: Outcome) -> None:
        self.kinds: dict[str, list[Row]] = {label: [] for label in KINDS.values()}
        for name, row in outcome.rows:
            if row.lead and (label := KINDS.get(name.rpartition("-")[0])):
                self.kinds[label].append(row)
        self.leads = [row.lead for rows in self.kinds.values() for row in rows]
        self.low = math.log2(min([0.7, *(lead / 1.1 for lead in self.leads)]))
        self.high = math.log2(max([4, *(lead * 1.1 for lead in self.leads)]))
        self.bottom = TOP + PITCH * len(self.kinds)

    def x(self, lead: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(lead) - self.low) / (self.high - self.low)

    def heading(self) -> list[str]:
        counts = Counter(map(standing, self.leads))
        tally = ", ".join(f"{word} in {counts[word]}" for word in ("faster", "tied", "slower"))
        title = "blazarr's speed over the fastest other library, on measured data"
        parts = [
            text(MARGIN, 32, title, font_size=18, font_weight=600),
            text(
                MARGIN, 55, f"One dot is one array, on two cores. blazarr is {tally}.", fill=FAINT
            ),
            text(MARGIN, 80, "The fastest other was", fill=FAINT),
        ]
        x = 190
        for name, colour in COLOURS.items():
            parts += [dot(x, 75, colour), text(x + 10, 80, name)]
            x += 38 + 7.2 * len(name)
        return parts

    def axis(self) -> list[str]:
        height, level = self.bottom - TOP, self.x(1)
        parts = [
            f'<path d="M{LEFT} {TOP}H{level:.1f}v{height}H{LEFT}z" fill="#fdeeec"/>',
            text(level - 7, TOP - 7, "slower", "end", fill=LOSS),
            text(level + 7, TOP - 7, "faster", fill=FAINT),
            text(LEADS_END, TOP - 7, "times as fast", "end", fill=FAINT),
            text(WIDTH - MARGIN, TOP - 24, "stored size, over", "end", fill=FAINT),
            text(WIDTH - MARGIN, TOP - 7, "zarr-python's", "end", fill=FAINT),
        ]
        for power in range(math.ceil(self.low), math.floor(self.high) + 1):
            x, colour = self.x(2**power), LINE if power else INK
            parts.append(f'<path d="M{x:.1f} {TOP}v{height}" stroke="{colour}"/>')
            parts.append(text(x, self.bottom + 18, f"{2**power:g}&#215;", "middle", fill=FAINT))
        return parts

    def kind(self, label: str, rows: list[Row], y: float) -> list[str]:
        parts = [
            f'<path d="M{MARGIN} {y + PITCH / 2:.0f}H{WIDTH - MARGIN}" stroke="{LINE}"/>',
            text(MARGIN, y + 5, label),
        ]
        if not rows:
            return [*parts, text(WIDTH - MARGIN, y + 5, "not measured", "end", fill=FAINT)]
        rows = sorted(rows, key=lambda row: row.lead)
        places = [self.x(row.lead) for row in rows]
        for row, x, offset in zip(rows, places, spread(places), strict=True):
            parts.append(dot(x, y + offset, COLOURS[library(row)]))
        ends = dict.fromkeys([times(rows[0].lead), times(rows[-1].lead)])
        parts.append(text(LEADS_END, y + 5, " to ".join(ends), "end"))
        if sizes := sorted(row.cells["stored size"] for row in rows if "stored size" in row.cells):
            ends = dict.fromkeys([sizes[0], sizes[-1]])
            parts.append(text(WIDTH - MARGIN, y + 5, " to ".join(ends), "end"))
        return parts

    def svg(self) -> str:
        height = self.bottom + 32
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
            f' viewBox="0 0 {WIDTH} {height}" role="img" font-size="14" fill="{INK}"'
            ' font-family="Helvetica, Arial, Liberation Sans, sans-serif">',
            "<title>blazarr's speed over the fastest other Zarr library, on measured data</title>",
            # Its own background, since a page's may be light or dark.
            f'<rect x=".5" y=".5" width="{WIDTH - 1}" height="{height - 1}" rx="8" fill="#fff"'
            f' stroke="{LINE}"/>',
            *self.heading(),
            *self.axis(),
        ]
        for index, (label, rows) in enumerate(self.kinds.items()):
            parts += self.kind(label, rows, TOP + PITCH * (index + 0.5))
        return "\n".join([*parts, "</svg>\n"])


def publish(outcome: Outcome) -> None:
    if (chart := Chart(outcome)).leads:
        FILE.write_text(chart.svg())
        print(f"Wrote {FILE.relative_to(ROOT)}")
