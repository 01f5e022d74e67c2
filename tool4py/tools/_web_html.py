"""Parsing an HTML page, and choosing the part of it to read."""

import re
from typing import TYPE_CHECKING

from tool4py import ToolError
from tool4py.extend import require

from .._http import WebResponse
from ._web_document import Budget, Document
from ._web_markdown import MarkdownWriter
from ._web_styles import PageStyles

if TYPE_CHECKING:
    import turbohtml
    from turbohtml import Element, Node

_MAIN = "main, [role=main]"
_MENUS = "nav, [role=navigation]"
# React sends what loads slowly in these, and a script then moves it into the page.
_STREAMED = 'div[hidden][id^="S:"]'
_LONGEST_SELECTOR = 300
_SELF_CLOSED = re.compile(rb"<(?!br\b)([a-z][a-z0-9]*+)(\s[^<>]*)?/>")


def read_html(
    response: WebResponse, markup: str | None, selector: str | None, budget: Budget
) -> Document:
    """Convert what `selector` matches, or else the page's main content, to Markdown.

    `markup` is the body if the caller has decoded it. Otherwise the parser does that.
    """
    notes: list[str] = []
    page = _parse(response, markup, notes)
    root = page.root
    assert root is not None
    title = next((each.text for each in page.select("title:not(svg *, template *)")), "")
    base = page.base_url(response.url)
    refresh = page.meta_refresh(base)
    # Only a host's first shadow tree counts.
    shadows = {each.parent: each for each in reversed(page.select("template[shadowrootmode]"))}
    # Backwards, so that a component inside another has filled its own slots first.
    for template in reversed(page.select("template")):
        budget.check()
        if shadows.get(template.parent) == template:
            _expand_component(template)
        template.extract()
    for frame in page.select("iframe"):
        # A browser shows the framed page in place of this text.
        frame.clear()
    streamed = page.select(_STREAMED)
    for part in streamed:
        del part.attrs["hidden"]

    styles = PageStyles(root, budget)
    parts = _select(root, selector, styles, notes, budget) if selector else [root]
    hidden_chars, longest = styles.hidden_text(parts)
    way_to_hidden = longest.css_path() if longest is not None else ""
    styles.apply()
    if not selector:
        parts = _main_content(root, streamed, notes, budget)
    text = MarkdownWriter(base, budget).write(parts)

    if hidden_chars:
        notes.append(f"Hidden text is left out: {hidden_chars} characters.")
        if hidden_chars > len(text) and len(way_to_hidden) < _LONGEST_SELECTOR:
            notes.append(f'The selector "{way_to_hidden}" reads the longest part of it.')
    if not text:
        notes.append(
            "What the selector matches has no text."
            if selector
            else "The page is empty: it has no text. It may need JavaScript, which is not run."
        )
    if refresh and refresh[1] != base:
        notes.append(f"The page sends a browser on to {refresh[1]:.2000}")
    return Document(" ".join(title.split()), text, notes)


def _parse(response: WebResponse, markup: str | None, notes: list[str]) -> "turbohtml.Document":
    body = response.body if markup is None else markup.encode(errors="replace")
    if response.media_type == "application/xhtml+xml":
        # To an HTML parser, <script/> opens a script that holds the rest of the page.
        body = _SELF_CLOSED.sub(rb"<\1\2></\1>", body)
    # A browser ignores a charset that it does not know.
    known = require("webencodings", "web").lookup("utf-8" if markup else response.charset or "")
    page: turbohtml.Document = require("turbohtml", "web").parse(
        body,
        encoding=known and known.name,
        detect_encoding=True,
        positions=False,
        allow_declarative_shadow_roots=False,
    )
    if page.encoding_confidence == "tentative" and page.encoding != "UTF-8" and not body.isascii():
        notes.append(
            "The page declares no encoding and is not valid UTF-8, so it is read as "
            f'{page.encoding}. If it looks garbled, pass encoding, such as "utf-8".'
        )
    return page


def _expand_component(template: "Element") -> None:
    """Put a web component's shadow tree into the page, with the host's children in its slots."""
    assert template.parent is not None
    slotted: dict[str, list[Node]] = {}
    for node in template.parent.children:
        name = node.attr("slot") if isinstance(node, type(template)) else None
        if node != template:
            slotted.setdefault(name or "", []).append(node)
    # Its rules hold only inside it, and could hide the rest of the page.
    template.remove("style")
    for slot in template.select("slot"):
        if nodes := slotted.pop(slot.attr("name") or "", None):
            slot.clear()
            slot.extend(nodes)
        slot.tag = "span"
    for content in template.children:
        template.insert_before(*content.children)


def _select(
    root: "Element", selector: str, styles: PageStyles, notes: list[str], budget: Budget
) -> "list[Element]":
    assert root.parent is not None
    try:
        matches = root.parent.select(selector)
    except (ValueError, RecursionError) as error:
        raise ToolError(
            f"The selector is not valid: {error}",
            code="invalid_selector",
            suggestion='Use standard CSS, such as "#prices" or "article table".',
        ) from None
    if not matches:
        raise ToolError(
            f"Nothing on the page matches the selector {selector!r}.",
            code="no_match",
            suggestion='Use a wider selector. "body" is the whole page.',
        )
    if shown := [each for each in matches if styles.shows(each)]:
        if len(shown) < len(matches):
            notes.append(f"Hidden matches are left out: {len(matches) - len(shown)}.")
        return _outermost(shown, budget)
    notes.append("The page hides what the selector matches: a visitor does not see this.")
    matches = _outermost(matches, budget)
    styles.reveal(matches)
    return matches


def _main_content(
    root: "Element", streamed: "list[Element]", notes: list[str], budget: Budget
) -> "list[Element]":
    main = _outermost(root.select(_MAIN), budget)
    if not any(each.text.strip() for each in main):
        for menu in _outermost(root.select(_MENUS), budget):
            # A menu that is never closed holds the article too.
            if menu.select_one("article, h1") is None:
                root.append(menu.extract())
        return [root]
    parts = _outermost(main + streamed, budget)
    if len("".join(root.text.split())) > sum(len("".join(each.text.split())) for each in parts):
        notes.append('This is the main content. The selector "body" reads the whole page.')
    return parts


def _outermost(elements: "list[Element]", budget: Budget) -> "list[Element]":
    """Those that are not inside another, so that no text is given twice."""
    chosen = dict.fromkeys(elements)
    outermost = []
    for element in chosen:
        budget.check()
        if chosen.keys().isdisjoint(element.ancestors):
            outermost.append(element)
    return outermost
