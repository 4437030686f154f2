"""A profile beside the source, in HTML with no script and nothing to fetch."""

import linecache
from collections import defaultdict
from html import escape

from afjit._profile.lines import COSTLY, Line

#: A file of more lines is shown only around those that took time.
_WHOLE, _CONTEXT = 400, 4
_STYLE = """<style>
.afjit { font: 14px/1.4 system-ui, sans-serif }
.afjit table { border-collapse: collapse; margin: 0 0 1.5em }
.afjit td { padding: 0 .6em; text-align: left; vertical-align: top; border: 0 }
.afjit td.figure { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.afjit td.number { text-align: right; opacity: .55 }
.afjit td.source { white-space: pre-wrap; font-family: ui-monospace, monospace }
.afjit .bar { display: inline-block; height: .75em; background: #d9822b }
.afjit .fused { background: #2f9e66 }
.afjit tr.costly { background: rgba(217, 130, 43, .13) }
.afjit .note { font-family: system-ui, sans-serif; margin: .2em 0 .5em 2em; opacity: .85 }
</style>"""


def _figures(groups: dict[str, float], total: float) -> str:
    seconds = sum(groups.values())
    bars = [
        f'<span class="bar{" fused" * group.startswith("fused")}" title="{escape(group)}" '
        f'style="width: {100 * part / total:.1f}px"></span>'
        for group, part in groups.items()
    ]
    return (
        f'<td class="figure">{seconds / total:.1%}</td><td class="figure">{seconds:.3f} s</td>'
        f'<td style="white-space: nowrap">{"".join(bars)}</td>'
    )


def _row(number: int, text: str, line: Line | None, total: float) -> str:
    figures, note = '<td colspan="3"></td>', ""
    if line is not None and line.seconds >= total / 1000:
        figures = _figures(line.groups, total)
    if line is not None and line.seconds >= COSTLY * total:
        said = [f"Mostly {next(iter(line.groups))}. {line.advice.reason}", line.advice.remedy]
        note = f'<div class="note">{"<br>".join(map(escape, said))}</div>'
    start = '<tr class="costly">' if note else "<tr>"
    source = f'<td class="source">{escape(text.rstrip())}{note}</td>'
    return f'{start}{figures}<td class="number">{number}</td>{source}</tr>'


def _file(name: str, lines: dict[int, Line], total: float) -> str:
    text = dict(enumerate(linecache.getlines(name), 1))
    shown = set(text) if len(text) <= _WHOLE else set()
    for number in lines:
        shown |= {number, *text.keys() & range(number - _CONTEXT, number + _CONTEXT + 1)}
    rows = [_row(n, text.get(n, ""), lines.get(n), total) for n in sorted(shown)]
    return f"<h4>{escape(name)}</h4><table>{''.join(rows)}</table>"


def fragment(heading: str, groups: dict[str, float], lines: list[Line], total: float) -> str:
    files: defaultdict[str, dict[int, Line]] = defaultdict(dict)
    for line in lines:
        if line.number and line.seconds >= total / 1000:
            files[line.file][line.number] = line
    summary = [
        f"<tr>{_figures({group: seconds}, total)}<td>{escape(group)}</td></tr>"
        for group, seconds in groups.items()
        if seconds >= total / 1000
    ]
    parts = [f"<h3>{escape(heading)}</h3><table>{''.join(summary)}</table>"]
    parts += [_file(name, its, total) for name, its in files.items()]
    return f'{_STYLE}<div class="afjit">{"".join(parts)}</div>'


def document(body: str) -> str:
    head = '<meta charset="utf-8"><meta name="color-scheme" content="light dark">'
    return f'<!DOCTYPE html>\n<html lang="en">{head}<title>afjit profile</title>\n{body}\n</html>\n'
