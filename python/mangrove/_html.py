"""Tables for a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape

# A notebook saves what it shows, and a list may have a million lines.
MOST_ROWS = 50


def table(rows: Sequence[Mapping[str, object]], total: int, caption: str) -> str:
    """Show `rows`, which are the first of `total`. A column that is blank in all of them is left out."""
    if len(rows) < total:
        caption += f"; these are the first {len(rows)}"
    if not rows:
        return f"<p>{escape(caption)}</p>"
    headings = [heading for heading in rows[0] if any(row[heading] not in (None, "") for row in rows)]
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(_cell(row[heading]) for heading in headings)}</tr>" for row in rows)
    # Without these classes, Jupyter takes what lies between two dollar signs for mathematics.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )


def _cell(value: object) -> str:
    if isinstance(value, (int, float)):
        return f'<td style="text-align: right">{value:,.0f}</td>'
    return f'<td style="text-align: left">{escape(str(value or ""))}</td>'
