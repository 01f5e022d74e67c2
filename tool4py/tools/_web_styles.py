"""Applying a page's own CSS to its tree: what is hidden, raised, preformatted or set apart."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tool4py.extend import require

from ._web_document import Budget, unreadable

if TYPE_CHECKING:
    from turbohtml import Element

# Past 512 levels the parser, like a browser's, stops nesting, so tables would fall apart.
MAX_DEPTH = 500
_CHARS_PER_ELEMENT = 10
_NOT_TEXT = {"head", "title", "script", "style", "noembed", "datalist", "rp"}
# A page that hides these does so only until its scripts have loaded.
_ALWAYS_SHOWN = ("html", "body")
_PLAIN = {
    "display": "inline",
    "visibility": "visible",
    "font-size": "medium",
    "vertical-align": "baseline",
    "white-space": "normal",
}
_ZERO = re.compile(r"0+(\.0+)?([a-z]*|%)")
# The parser does not compute this property, so only an element's own style is read.
_STRUCK = re.compile(r"text-decoration(-line)?\s*:[\w\s#-]{0,60}line-through", re.IGNORECASE)
_BOXES = ("block", "flex", "grid", "table-cell")
_SCRIPTS = {"super": "sup", "sub": "sub"}


class PageStyles:
    """Reads every style before it changes anything, since a change alters what rules match."""

    def __init__(self, root: "Element", budget: Budget) -> None:
        self._computed_style = require("turbohtml.cssom", "web").computed_style
        self._text_node = require("turbohtml", "web").Text
        self._budget = budget
        for sheet in root.select("style[media]:not([media=''], [media=all i], [media=screen i])"):
            sheet.clear()
        for element in (root, *root.select("body")):
            own = element.attr("style") or ""
            element.attrs["style"] = f"{own};visibility:visible!important"
        self._has_sheets = root.select_one("style") is not None
        self._shown: set[Element] = set()
        self._removed: list[Element] = []
        # These keep their place, as in a table's row, and may have children that are shown.
        self._blanked: list[Element] = []
        self._renamed: list[tuple[Element, str]] = []
        self._spaced: list[Element] = []
        self._scan(root, reveal=False)

    def shows(self, element: "Element") -> bool:
        return element in self._shown

    def reveal(self, elements: "list[Element]") -> None:
        """Forget what is hidden, and show these with all that they hold."""
        self._removed, self._blanked = [], []
        for element in elements:
            if element.tag in _NOT_TEXT - {"head"}:
                self._renamed.append((element, "pre"))
            self._scan(element, reveal=True)

    def hidden_text(self, parts: "list[Element]") -> "tuple[int, Element | None]":
        """How many characters the parts hide, and the element that hides the most."""
        within = set(parts)
        sizes = {}
        for elements, whole in (self._removed, True), (self._blanked, False):
            for element in elements:
                self._budget.check()
                if element.tag in _NOT_TEXT or within.isdisjoint(element.ancestors):
                    continue
                texts = element.strings if whole else (node.text for node in self._texts(element))
                sizes[element] = sum(len(text.strip()) for text in texts)
        return sum(sizes.values()), max(sizes, key=sizes.__getitem__, default=None)

    def apply(self) -> None:
        for element in self._removed:
            element.extract()
        for element in self._blanked:
            for node in self._texts(element):
                node.extract()
            if element.tag in ("a", "img", "input"):
                element.tag = "span"
        for element, tag in self._renamed:
            element.tag = tag
        for element in self._spaced:
            self._budget.check()
            if element.parent is not None:
                element.insert_before(self._text_node(" "))
                element.insert_after(self._text_node(" "))

    def _texts(self, element: "Element") -> "list[Element]":
        return [node for node in element.children if isinstance(node, self._text_node)]

    def _scan(self, top: "Element", *, reveal: bool) -> None:
        element_type = type(top)
        stack: list[tuple[Element, Mapping[str, str], int, bool]] = [(top, _PLAIN, 0, False)]
        while stack:
            element, outer, depth, in_pre = stack.pop()
            self._budget.spend(_CHARS_PER_ELEMENT)
            if depth > MAX_DEPTH:
                raise unreadable(f"The page is nested more than {MAX_DEPTH} levels deep.")
            style = self._style(element, outer)
            if element is not top and (
                element.tag in _NOT_TEXT or (not reveal and _is_undisplayed(element, style))
            ):
                self._removed.append(element)
                continue
            if not reveal and _is_invisible(element, style):
                self._blanked.append(element)
            else:
                self._shown.add(element)
            in_pre = in_pre or element.tag == "pre" or self._lay_out(element, style, outer)
            stack.extend(
                (child, style, depth + 1, in_pre)
                for child in reversed(element.children)
                if isinstance(child, element_type)
            )

    def _style(self, element: "Element", outer: Mapping[str, str]) -> Mapping[str, str]:
        if not self._has_sheets and element.attr("style") is None:
            seen = outer["visibility"]
            return _PLAIN if seen == "visible" else _PLAIN | {"visibility": seen}
        try:
            style = self._computed_style(element)
        except (ValueError, RecursionError):
            raise unreadable("The page's style sheets are too complex to apply.") from None
        return {name: style[name].lower() for name in _PLAIN}

    def _lay_out(
        self, element: "Element", style: Mapping[str, str], outer: Mapping[str, str]
    ) -> bool:
        """Plan the markup that a style stands for. Returns whether the element is preformatted."""
        tag = element.tag
        if tag == "span" and style["vertical-align"] in _SCRIPTS:
            self._renamed.append((element, _SCRIPTS[style["vertical-align"]]))
        elif tag == "span" and _STRUCK.search(element.attr("style") or ""):
            self._renamed.append((element, "s"))
        elif style["display"] in _BOXES or outer["display"].endswith(("flex", "grid")):
            self._spaced.append(element)
        if (
            tag in ("div", "code", "p", "span")
            and style["white-space"] in ("pre", "pre-wrap", "break-spaces")
            and element.select_one("a[href], table, pre") is None
            and ("\n" in element.text.strip() or element.select_one("div, br") is not None)
        ):
            self._renamed.append((element, "pre"))
            return True
        return False


def _is_undisplayed(element: "Element", style: Mapping[str, str]) -> bool:
    if element.tag in _ALWAYS_SHOWN:
        return False
    hidden = element.attr("hidden")
    return (
        style["display"] == "none"
        # A browser's search finds and opens "until-found", like a closed <details>.
        or (hidden is not None and hidden.lower() != "until-found")
        or (element.tag == "dialog" and element.attr("open") is None)
    )


def _is_invisible(element: "Element", style: Mapping[str, str]) -> bool:
    # An inherited size of 0 is a layout trick, which a sheet that is not fetched may undo.
    tiny = _ZERO.fullmatch(style["font-size"]) and "font-size" in (element.attr("style") or "")
    return style["visibility"] in ("hidden", "collapse") or bool(tiny and element.tag != "img")
