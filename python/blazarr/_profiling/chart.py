"""The chart of a comparison, as SVG: a row for each case, with its times and its memory."""

import html
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from blazarr._display import printable

# In pixels.
_MARGIN, _HEADER, _ROW, _BAR, _LETTER = 16, 44, 26, 16, 8
_LONGEST_BAR, _PANEL = 190, 280

_LONGEST_NAME = 48


def format_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.2f} ms"


def format_bytes(size: float) -> str:
    return f"{size / 2**30:.2f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"


_PANELS: list[tuple[str, str, str, Callable[[float], str]]] = [
    ("Time of the task", "seconds", "#2b6cb0", format_seconds),
    ("Time to make the source", "source_seconds", "#8aa9c9", format_seconds),
    ("Added peak memory", "peak_bytes", "#c9772b", format_bytes),
]


def _shortened(text: str, length: int) -> str:
    text = printable(text)
    return text if len(text) <= length else text[: length - 1] + "…"


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{html.escape(text)}</text>'


def _baseline(row: int) -> int:
    return _HEADER + row * _ROW + _BAR - 3


def _panels(results: list[Mapping[str, Any]], left: int) -> Iterator[str]:
    for column, (title, key, colour, show) in enumerate(_PANELS):
        x = left + column * _PANEL
        yield _text(x, _HEADER - _MARGIN, title, 'font-weight="bold"')
        values = {row: result[key] for row, result in enumerate(results) if not result["error"]}
        scale = _LONGEST_BAR / (max(values.values(), default=0) or 1)
        for row, value in values.items():
            width = max(value * scale, 1)
            box = f'x="{x}" y="{_HEADER + row * _ROW}" width="{width:.1f}" height="{_BAR}"'
            yield f'<rect {box} fill="{colour}"/>'
            yield _text(x + width + 6, _baseline(row), show(value))


def chart(summary: Mapping[str, Mapping[str, Any]]) -> str:
    names = [_shortened(name, _LONGEST_NAME) for name in summary]
    left = 2 * _MARGIN + _LETTER * max(map(len, names))
    parts = list(_panels(list(summary.values()), left))
    for row, (name, result) in enumerate(zip(names, summary.values(), strict=True)):
        parts.append(_text(left - _MARGIN, _baseline(row), name, 'text-anchor="end"'))
        if result["error"]:
            failure = _shortened(f"failed: {result['error']}", len(_PANELS) * _PANEL // _LETTER)
            parts.append(_text(left, _baseline(row), failure, 'fill="#b02b2b"'))
    size = f'width="{left + len(_PANELS) * _PANEL}" height="{_HEADER + len(names) * _ROW + 6}"'
    font = 'font-family="DejaVu Sans, Verdana, sans-serif" font-size="13"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
