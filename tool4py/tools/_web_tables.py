"""Laying out an HTML table as a Markdown one, with each value under its own column."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from ._web_document import Budget

if TYPE_CHECKING:
    from turbohtml import Element

_MAX_COLSPAN = 1000
_SPAN = re.compile(r"\s*\+?0*([0-9]{1,9})")
_CELLS = ":scope > td, :scope > th"
_CELL_CHARS = len(" | ")


def is_layout(table: "Element") -> bool:
    """Whether a table only places its content on the page, and so is better read as blocks."""
    if table.attr("role") in ("presentation", "none"):
        return True
    if table.select_one(":scope > thead, :scope > * > tr > th") is not None:
        return False
    rows = table.select(":scope > * > tr")
    if len(rows) == 1 and table.select_one("h1, h2, h3, ol, pre, ul") is not None:
        return True
    one_column = all(len(row.select(_CELLS)) < 2 for row in rows)
    return one_column or table.select_one("table") is not None


def write_table(
    table: "Element", write_cell: "Callable[[Element], str]", budget: Budget
) -> "tuple[str, dict[Element, str]]":
    """The Markdown table, and the line of each row. A merged cell is in each place it covers."""
    grid: dict[Element, dict[int, str]] = {}
    # A column in which no cell starts, as under colspan="100", is not drawn.
    starts: set[int] = set()
    for name in "thead", "tbody", "tfoot":
        for group in table.select(f":scope > {name}"):
            rows = group.select(":scope > tr")
            grid.update(zip(rows, _place(rows, starts, write_cell, budget), strict=True))
    if not any(any(slots.values()) for slots in grid.values()):
        return "", {}
    columns = sorted(starts)
    budget.spend(
        _CELL_CHARS * sum(len(columns) - len(starts & row.keys()) for row in grid.values())
    )
    lines = {
        row: _line([slots.get(column, "") for column in columns])
        for row, slots in grid.items()
        if slots
    }
    body = list(lines.values())
    header = body.pop(0) if _is_header(next(iter(lines))) else _line([""] * len(columns))
    return "\n".join([header, _line(["---"] * len(columns)), *body]), lines


def _place(
    rows: "list[Element]", starts: set[int], write_cell: "Callable[[Element], str]", budget: Budget
) -> list[dict[int, str]]:
    """For each row of one group, the text in each column. Adds to `starts`."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        cells = row.select(_CELLS)
        # A heading or a remark across the table is written once.
        alone = len(cells) == 1 and not grid[top]
        left = 0
        for cell in cells:
            while left in grid[top]:
                left += 1
            starts.add(left)
            text = write_cell(cell)
            width = min(_span(cell, "colspan") or 1, _MAX_COLSPAN)
            # A rowspan of 0 reaches the end of the group, and none goes past it.
            covered = grid[top : top + (_span(cell, "rowspan") or len(rows))]
            written = len(text) if alone else len(text) * width
            budget.spend(len(covered) * (written + _CELL_CHARS * width))
            for slots in covered:
                for column in range(left, left + width):
                    slots.setdefault(column, "" if alone and column > left else text)
            left += width
    return grid


def _span(cell: "Element", name: str) -> int:
    number = _SPAN.match(cell.attr(name) or "")
    return int(number[1]) if number else 1


def _is_header(row: "Element") -> bool:
    if row.matches("thead > tr"):
        return True
    # The corner above a column of row headings is often an empty <td>.
    return not any(cell.text.strip() or cell.select("img") for cell in row.select(":scope > td"))


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
