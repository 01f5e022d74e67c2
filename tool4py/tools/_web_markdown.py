"""Writing elements as Markdown: turbohtml does it, once what it would lose has been rewritten."""

import re
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from tool4py.extend import require

from ._web_document import Budget
from ._web_tables import is_layout, write_table

if TYPE_CHECKING:
    from turbohtml import Element

_RENAMED = {
    "center": "div",
    "dir": "ul",
    "legend": "div",
    "listing": "pre",
    "noframes": "div",
    "plaintext": "pre",
    "strike": "s",
    "textarea": "pre",
    "xmp": "pre",
}
# Without these marks, 15<sup>99</sup> and two options, 15 and 99, would both read 1599.
_MARKS = {
    "sup": ("<sup>", "</sup>"),
    "sub": ("<sub>", "</sub>"),
    "rt": ("(", ")"),
    "button": (" ", " "),
    "label": (" ", " "),
    "option": (" [", "] "),
    "msqrt": ("√(", ")"),
    "mtr": ("[", "]"),
    "mtd": (" ", " "),
}
# What goes before each operand of a MathML element, and after the last.
_OPERATORS = {
    "msup": ("", "<sup>", "</sup>"),
    "mover": ("", "<sup>", "</sup>"),
    "msub": ("", "<sub>", "</sub>"),
    "munder": ("", "<sub>", "</sub>"),
    "msubsup": ("", "<sub>", "</sub><sup>", "</sup>"),
    "munderover": ("", "<sub>", "</sub><sup>", "</sup>"),
    "mfrac": ("(", ")/(", ")"),
    "mroot": ("root(", ", ", ")"),
}
_NUMBER = re.compile(r"\s*[-+]?[0-9]{1,20}")
_ROWS = ("tr", "thead", "tbody", "tfoot")


class MarkdownWriter:
    """Writes parts of one page, and changes its tree as it does."""

    def __init__(self, base_url: str, budget: Budget) -> None:
        turbohtml = require("turbohtml", "web")
        markdown = turbohtml.Markdown
        self._text_node = turbohtml.Text
        self._options = markdown(
            # A model reads snake_case and [1] better without backslashes.
            escaping=markdown.Escaping(mode="none", asterisks=False, underscores=False),
            converters={"table": lambda table, _: table.text},
        )
        self._base_url = base_url
        self._budget = budget
        self._lines: dict[Element, str] = {}

    def write(self, parts: "list[Element]") -> str:
        # A row needs its whole table, where a cell above may reach down into it.
        tops = {(part.tag in _ROWS and part.closest("table")) or part: None for part in parts}
        done: set[Element] = set()
        for top in tops:
            # Backwards, so that an element's content is ready before the element.
            for element in reversed([top, *top.select("*")]):
                self._budget.check()
                if element not in done:
                    self._rewrite(element)
                    done.add(element)
        return "\n\n".join(filter(None, map(self._write_part, parts)))

    def _write_part(self, part: "Element") -> str:
        self._budget.check()
        if part.tag in _ROWS:
            return "\n".join(self._lines.get(row, "") for row in part.select("tr") or [part])
        return self._markdown(part)

    def _markdown(self, element: "Element") -> str:
        return element.to_markdown(self._options)

    def _rewrite(self, element: "Element") -> None:
        tag = element.tag
        if tag in _RENAMED:
            element.tag = _RENAMED[tag]
        elif tag in _MARKS and element.text.strip():
            before, after = _MARKS[tag]
            element.insert(0, self._text_node(before))
            element.append(self._text_node(after))
        elif tag in _OPERATORS:
            *marks, last = _OPERATORS[tag]
            for operand, mark in zip(element.select(":scope > *"), marks, strict=False):
                operand.insert_before(self._text_node(mark))
            element.append(self._text_node(last))
        elif tag == "math" and (tex := _tex(element)):
            element.set_text(f"${tex}$")
        elif tag == "span" and element.has_class("katex-html"):
            # It draws the formula that the <math> beside it has given.
            element.clear()
        elif tag == "svg":
            element.replace_with(self._text_node(_drawing_text(element)))
        elif tag in ("frame", "iframe"):
            self._rewrite_frame(element)
        elif tag == "ol":
            self._rewrite_list(element)
        elif tag == "input":
            element.insert_before(self._text_node(_input_text(element)))
        elif tag in ("a", "img"):
            self._rewrite_link(element, "href" if tag == "a" else "src")
        elif tag == "table":
            self._rewrite_table(element)

    def _rewrite_link(self, element: "Element", name: str) -> None:
        link = element.attr(name)
        url = "" if link is None else _absolute(self._base_url, link)
        self._budget.spend(len(url) + len(element.attr("title") or ""))
        if url:
            element.attrs[name] = url
            label = element.attr("aria-label")
            if label and name == "href" and not element.text.strip():
                self._budget.spend(len(label))
                element.append(self._text_node(label))
        elif name == "href":
            element.tag = "span"
        else:
            alt = element.attr("alt")
            element.tag = "span"
            element.set_text(f"![{alt}]()" if alt else "")

    def _rewrite_frame(self, frame: "Element") -> None:
        """A framed page is not fetched, so the model gets a link to it."""
        source = frame.attr("src")
        url = _absolute(self._base_url, source) if source else ""
        self._budget.spend(len(url))
        frame.tag = "div"
        if url.startswith(("http:", "https:")):
            title = frame.attr("title")
            frame.set_text(f"[Frame: {title}]({url})" if title else f"[Frame]({url})")

    def _rewrite_list(self, ordered: "Element") -> None:
        items = ordered.select(":scope > li, :scope > :not(ol, ul, menu, li) > li")
        step = 1 if ordered.attr("reversed") is None else -1
        number = _list_number(ordered.attr("start"), 1 if step == 1 else len(items))
        numbers = {}
        for item in items:
            numbers[item] = _list_number(item.attr("value"), number)
            number = numbers[item] + step
        # Markdown has no other numbers for an item, so such a list gives its own as text.
        if not all(0 <= each < 10**9 for each in numbers.values()):
            ordered.tag = "ul"
        for item, number in numbers.items():
            item.attrs["value"] = str(number)
            if ordered.tag == "ul":
                item.insert(0, self._text_node(f"({number}) "))

    def _rewrite_table(self, table: "Element") -> None:
        own = ":scope > *, :scope > * > tr, :scope > * > tr > *"
        if is_layout(table):
            for element in (*table.select(own), table):
                element.tag = "div"
            return
        captions = [self._markdown(each) for each in table.select(":scope > caption")]
        grid, lines = write_table(table, self._cell, self._budget)
        self._lines.update(lines)
        table.set_text("\n\n".join(filter(None, [*captions, grid])))

    def _cell(self, cell: "Element") -> str:
        lines = (line.rstrip() for line in self._markdown(cell).split("\n"))
        return "<br>".join(filter(None, lines)).replace("|", "\\|")


def _tex(math: "Element") -> str:
    source = math.select_one("annotation[encoding='application/x-tex']")
    return (source.text if source is not None else math.attr("alttext") or "").strip()


def _drawing_text(svg: "Element") -> str:
    """A drawing's label, and the words in it, such as those of a diagram or a badge."""
    label = svg.attr("aria-label") or ""
    pieces = svg.select(":is(text, foreignObject):not(:scope foreignObject *)")
    words = "; ".join(filter(None, (" ".join(each.stripped_strings) for each in pieces)))
    return f"{label} [Drawing: {words}] " if words else label


def _list_number(text: str | None, default: int) -> int:
    number = _NUMBER.match(text or "")
    return int(number[0]) if number else default


def _input_text(element: "Element") -> str:
    kind = (element.attr("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return "[ ] " if element.attr("checked") is None else "[x] "
    value = element.attr("value")
    return f" [{value}] " if value and kind not in ("hidden", "password") else ""


def _absolute(base: str, link: str) -> str:
    """Make a link that can be followed, or none: inline data would fill the page."""
    try:
        url = urljoin(base, link.strip())
    except ValueError:
        return ""
    return "" if url.lower().startswith(("data:", "javascript:")) else url
