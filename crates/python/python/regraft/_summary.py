"""Tables for a notebook."""

from __future__ import annotations

import html
from collections.abc import Sequence

MAX_ROWS = 12


def table(title: str, sections: Sequence[tuple[str, Sequence[Sequence[str]]]]) -> str:
    """Names come from files, so all are escaped."""
    lines = [f"<table><caption><b>{html.escape(title)}</b></caption>"]
    for heading, rows in sections:
        more = [[f"and {len(rows) - MAX_ROWS} more"]] if len(rows) > MAX_ROWS else []
        for number, row in enumerate([*rows[:MAX_ROWS], *more]):
            cells = "".join(
                f'<td style="text-align:left"><code>{html.escape(cell)}</code></td>' for cell in row
            )
            lines.append(f"<tr><th>{html.escape(heading) if number == 0 else ''}</th>{cells}</tr>")
    return "\n".join([*lines, "</table>"])
