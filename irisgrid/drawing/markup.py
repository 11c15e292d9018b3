"""HTML for reports and notebooks."""

import html
from collections.abc import Sequence


def html_table(header: Sequence[str], rows: Sequence[Sequence[str]], kind: str = "") -> str:
    """Every cell is escaped. `kind` is the table's CSS class."""

    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f'<table class="{kind}">{line("th", header)}{body}</table>' if rows else "<p>None.</p>"
