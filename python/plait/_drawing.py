"""A Schedule as SVG: a row for each level, and an arrow for each dependency."""

import re
from collections import defaultdict
from html import escape

from ._core import Dependency, Hazard, Schedule

Place = tuple[float, int]  # Of the middle of a box's top.

_MOST_COMMANDS = 256
_MOST_LETTERS = 28
_LETTER, _BOX_HEIGHT, _GAP, _ROW, _MARGIN = 7.3, 26, 20, 66, 12
_COLOURS = {
    Hazard.read_after_write: "#2166ac",
    Hazard.write_after_write: "#b2182b",
    Hazard.write_after_read: "#b36b00",
}
_NODE = re.compile(r'^    c(\d+) \[label="(.*)"\];$', re.MULTILINE)


def _levels(schedule: Schedule) -> list[dict[int, str]]:
    """The commands' labels, which only the Graphviz text has."""
    ranks = schedule.dot().split("\n    rank=same;")[1:]
    return [
        {int(index): re.sub(r"\\(.)", r"\1", label) for index, label in _NODE.findall(rank)}
        for rank in ranks
    ]


def _text(words: str) -> str:
    """XML has no way to write a control character."""
    return escape(re.sub(r"[\x00-\x1f]", " ", words))


def _route(start: Place, end: Place, rows: dict[int, list[float]], box: float) -> str:
    """A path that crosses each row between its ends through a gap, and never behind a box."""
    x, y = start[0], start[1] + _BOX_HEIGHT
    path = f"M{x:g},{y:g}"
    for top in range(start[1] + _ROW, end[1] + 1, _ROW):
        to = end[0]
        if top != end[1] and any(abs(centre - to) < (box + _GAP) / 2 for centre in rows[top]):
            to = (
                min((abs(centre - to + box / 4), centre) for centre in rows[top])[1]
                + (box + _GAP) / 2
            )
        middle = (y + top - 6) / 2
        path += f" C{x:g},{middle:g} {to:g},{middle:g} {to:g},{top - 6}"
        x, y = to, top + _BOX_HEIGHT
        path += f" V{y}" if top != end[1] else ""
    return path


def _arrow(path: str, end: Place, causes: list[Dependency]) -> str:
    why = "; ".join(
        f"{cause.hazard.name.replace('_', ' ')} on {cause.buffer}, "
        f"bytes {cause.first_byte} to {cause.last_byte}"
        for cause in causes
    )
    colour = _COLOURS[causes[0].hazard]
    return (
        f'<g class="dependency"><title>{_text(why)}</title>'
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="1.5"/>'
        f'<path d="M{end[0] - 4:g},{end[1] - 6} h8 l-4,6 z" fill="{colour}"/></g>'
    )


def _box(centre: float, top: float, width: float, label: str) -> str:
    short = label if len(label) <= _MOST_LETTERS else label[: _MOST_LETTERS - 1] + "…"
    return (
        f'<g class="command"><title>{_text(label)}</title>'
        f'<rect x="{centre - width / 2:g}" y="{top:g}" width="{width:g}" height="{_BOX_HEIGHT}" '
        f'rx="4" fill="#f3f5f7" stroke="#57606a"/>'
        f'<text x="{centre:g}" y="{top + 17:g}" text-anchor="middle">{_text(short)}</text></g>'
    )


def svg(schedule: Schedule) -> str:
    levels = _levels(schedule)
    shown = set(sorted(index for level in levels for index in level)[:_MOST_COMMANDS])
    labels = {index: level[index] for level in levels for index in shown & level.keys()}
    causes: dict[tuple[int, int], list[Dependency]] = defaultdict(list)
    parents: dict[int, list[int]] = defaultdict(list)
    for dependency in schedule.dependencies(16 * _MOST_COMMANDS):
        if {dependency.before, dependency.after} <= shown:
            causes[dependency.before, dependency.after].append(dependency)
            parents[dependency.after].append(dependency.before)

    box = _LETTER * min(max(map(len, labels.values()), default=0), _MOST_LETTERS) + 16
    places: dict[int, Place] = {}
    rows: dict[int, list[float]] = {}
    top = _MARGIN
    for level in filter(None, (shown & level.keys() for level in levels)):
        # Each command goes below the middle of those that it follows, or as near as there is room.
        wishes = {
            index: sum(places[parent][0] for parent in parents[index]) / max(len(parents[index]), 1)
            for index in level
        }
        free = _MARGIN + box / 2
        for index in sorted(level, key=lambda index: (wishes[index], index)):
            places[index] = max(free, wishes[index]), top
            free = places[index][0] + box + _GAP
        rows[top] = [places[index][0] for index in level]
        top += _ROW

    caption = schedule.explain().partition("\n")[0]
    if len(shown) < schedule.commands:
        caption += f"; the first {len(shown)} are shown"
    used = {each[0].hazard for each in causes.values()}
    lines = [(caption, "#1f2328")]
    lines += [(each.name.replace("_", " "), _COLOURS[each]) for each in Hazard if each in used]
    top -= _ROW - _BOX_HEIGHT - 8 if places else 0
    right = max((x for x, _ in places.values()), default=0) + (box + _GAP) / 2
    width = max(right, _MARGIN + _LETTER * len(caption)) + _MARGIN
    height = top + 16 * len(lines) + _MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}" '
            f'viewBox="0 0 {width:g} {height}" font-family="monospace" font-size="12" '
            f'fill="#1f2328"><rect width="100%" height="100%" fill="white"/>',
            *(
                _arrow(_route(places[before], places[after], rows, box), places[after], why)
                for (before, after), why in causes.items()
            ),
            *(_box(*places[index], box, labels[index]) for index in sorted(places)),
            *(
                f'<text x="{_MARGIN}" y="{top + 16 * row}" fill="{colour}">{words}</text>'
                for row, (words, colour) in enumerate(lines, 1)
            ),
            "</svg>",
        ]
    )
