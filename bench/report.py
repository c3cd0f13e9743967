"""Results as lines on the terminal, and as the tables of docs/performance.md."""

from __future__ import annotations

import re
import statistics
import textwrap
from collections import defaultdict

from engines import TITLES
from results import NOISE, ROOT, Benchmark, Figures, Row

PAGE = ROOT / "docs/performance.md"
# The words are tables, which are joined, or one of Outcome's paragraphs.
BLOCK = re.compile(r"(<!-- bench: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)
MOST_TIE = 1.1  # a lead of less is a tie
MEANS = {
    "whole jobs": ("analysis/", "parcels/", "train/", "image/", "link/"),
    "measured data": ("measured/",),
    "everything": ("",),
}
WORDS = ("workload", "what", "target")  # the columns that are not numbers


def print_lines(benchmark: Benchmark, figures: Figures) -> None:
    for row in benchmark.rows(figures):
        cells = (
            text if column in ("what", "result") else f"{column} {text.replace('*', '')}"
            for column, text in row.cells.items()
        )
        print(f"{benchmark.name:36}{'  '.join(cells)}{'  MISSED' * (row.met is False)}")
    for engine, reason in figures.get("absent", {}).items():
        print(f"{'':36}{engine} sits out: {reason}")
    print(end="", flush=True)


def standing(lead: float) -> str:
    return "slower" if lead * NOISE < 1 else "tied" if lead < MOST_TIE else "faster"


def listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"


def paragraph(text: str) -> str:
    indent = "  " * text.startswith("- ")
    return textwrap.fill(text, 100, subsequent_indent=indent, break_on_hyphens=False)


class Outcome:
    """The rows of those benchmarks that have figures."""

    def __init__(self, benchmarks: list[Benchmark], figures: dict[str, Figures]) -> None:
        self.figures = {b.name: figures[b.name] for b in benchmarks if b.name in figures}
        self.unmeasured = [b.name for b in benchmarks if b.name not in figures]
        self.rows = [
            (b.name, row)
            for b in benchmarks
            if b.name in figures
            for row in b.rows(figures[b.name])
        ]
        self.leads = {name: row.lead for name, row in self.rows if row.lead}
        self.missed = [
            f"{name}:pipeline" if row.table == "pipeline" else name
            for name, row in self.rows
            if row.met is False
        ]

    def verdict(self) -> str:
        targets = sum(row.met is not None for _, row in self.rows)
        line = f"{targets - len(self.missed)} of {targets} targets met"
        if self.leads:
            line += f", mean lead {statistics.geometric_mean(self.leads.values()):.2f}"
        if self.unmeasured:
            line += f", {len(self.unmeasured)} workloads not measured"
        return line + (f". Missed: {' '.join(self.missed)}" if self.missed else "")

    def summary(self) -> str:
        names = defaultdict(list)
        for name, lead in self.leads.items():
            names[standing(lead)].append(name)
        lines = [f"- **{word.title()}:** {listed(names[word])}." for word in ("slower", "tied")]
        lines.append(f"- **Missed targets:** {listed(list(dict.fromkeys(self.missed)))}.")
        lines.append(f"- **Faster** than the best peer: {len(names['faster'])} workloads.")
        for title, prefixes in MEANS.items():
            if leads := [lead for name, lead in self.leads.items() if name.startswith(prefixes)]:
                mean = statistics.geometric_mean(leads)
                lines.append(f"- **Mean lead on {title}**, over {len(leads)}: {mean:.2f}.")
        if self.unmeasured:
            lines.append(f"- **Not measured:** {len(self.unmeasured)} workloads.")
        return "\n".join(map(paragraph, lines))

    def setup(self) -> str:
        setups = dict.fromkeys(figures["setup"] for figures in self.figures.values())
        return "\n\n".join(paragraph(f"Measured on {setup}.") for setup in setups)

    def table(self, tables: list[str]) -> str:
        rows = [self._cells(name, row) for name, row in self.rows if row.table in tables]
        order = ["workload", *TITLES]
        columns = sorted(
            dict.fromkeys(column for cells in rows for column in cells),
            key=lambda c: order.index(c) if c in order else len(order) + (c == "target"),
        )
        lines = [
            [TITLES.get(column, column) for column in columns],
            ["---" if column in WORDS else "--:" for column in columns],
            *([cells.get(column, "") for column in columns] for cells in rows),
        ]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else "Not measured."

    def block(self, words: str) -> str:
        paragraphs = {"summary": self.summary, "setup": self.setup}
        return paragraphs[words]() if words in paragraphs else self.table(words.split())

    def markdown(self) -> str:
        """The page's blocks that have rows."""
        tables = {"summary", "setup", *(row.table for _, row in self.rows)}
        blocks = (match[2] for match in BLOCK.finditer(PAGE.read_text()))
        return "\n\n".join(self.block(words) for words in blocks if tables & set(words.split()))

    @staticmethod
    def _cells(name: str, row: Row) -> dict[str, str]:
        cells = {"workload": f"`{name}`", **row.cells}
        if row.lead and standing(row.lead) != "faster":
            cells["lead"] += f", **{standing(row.lead)}**"
        if row.met is False:
            cells["target"] = ", ".join(filter(None, [cells.get("target"), "**missed**"]))
        return cells


def publish(outcome: Outcome) -> None:
    page = PAGE.read_text()
    placed = {word for match in BLOCK.finditer(page) for word in match[2].split()}
    if homeless := {row.table for _, row in outcome.rows} - placed:
        raise ValueError(f"{PAGE} has no block for {', '.join(sorted(homeless))}")
    PAGE.write_text(BLOCK.sub(lambda m: f"{m[1]}\n{outcome.block(m[2])}\n\n{m[3]}", page))
    print(f"Wrote {PAGE.relative_to(ROOT)}")
    commits = {figures["commit"] for figures in outcome.figures.values()}
    if len(commits) > 1:
        print(f"Its figures are from several commits: {' '.join(sorted(commits))}")
    if outcome.unmeasured:
        print(f"It lacks {' '.join(outcome.unmeasured)}")
