"""Text for terminals and notebooks. Names and attributes come from files, so all is escaped."""

import html
from collections.abc import Iterable

_UNITS = "KMGTPE"
_LONGEST_CELL = 1000


def printable(text: object) -> str:
    """The text with escapes in place of whatever a terminal would act on or hide."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def html_text(text: object) -> str:
    whole = str(text)
    ellipsis = "…" if len(whole) > _LONGEST_CELL else ""
    return html.escape(printable(whole[:_LONGEST_CELL])) + ellipsis


def html_table(rows: Iterable[tuple[str, object]]) -> str:
    left = 'style="text-align:left"'
    body = "".join(
        f"<tr><th {left}>{html_text(label)}</th><td {left}>{html_text(value)}</td></tr>"
        for label, value in rows
    )
    return f"<table>{body}</table>"


def html_section(title: str, body: str, *, expanded: bool = False) -> str:
    summary = f"<summary>{html_text(title)}</summary>"
    return f"<details{' open' if expanded else ''}>{summary}{body}</details>"


def byte_count(size: int) -> str:
    """Such as "512" or "1536 (1.5K)"."""
    power = min((size.bit_length() - 1) // 10, len(_UNITS))
    return f"{size} ({size / 1024**power:.1f}{_UNITS[power - 1]})" if power > 0 else str(size)


class Info:
    """Facts about an array or group, one to a line."""

    def __init__(self, rows: dict[str, object]) -> None:
        self._rows = rows

    def __repr__(self) -> str:
        width = max(map(len, self._rows))
        return "\n".join(f"{k:{width}} : {printable(v)}" for k, v in self._rows.items())

    def _repr_html_(self) -> str:
        return html_table(self._rows.items())


class Tree:
    """A hierarchy, drawn with one node to a line."""

    def __init__(self, root: str, labels: dict[str, str], left_out: int) -> None:
        """`labels` has what follows each member's name, by path. Parents come first."""
        last_child = {path.rpartition("/")[0]: path for path in labels}
        margins = {"": ""}
        self._lines = [root]
        for path, label in labels.items():
            parent, _, name = path.rpartition("/")
            is_last = last_child[parent] == path
            margin = margins.get(parent, "")
            margins[path] = margin + ("    " if is_last else "│   ")
            self._lines.append(f"{margin}{'└── ' if is_last else '├── '}{name} {label}".rstrip())
        if left_out:
            self._lines.append(f"and {left_out} more: raise max_nodes to see them")

    def __repr__(self) -> str:
        return "".join(printable(line) + "\n" for line in self._lines)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
