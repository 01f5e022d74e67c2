"""What web_fetch makes of HTML."""

import pytest

from tool4py import Toolkit
from tool4py.tools import WebFetch


@pytest.fixture
def fetch(site):
    toolkit = Toolkit([WebFetch(allow_networks=["127.0.0.1"])])

    def fetch(page, kind="text/html", **arguments):
        url = site.page("/", page, content_type=kind)
        return toolkit.sync.call("web_fetch", {"url": url, **arguments})

    return fetch


@pytest.mark.parametrize(
    ("page", "content"),
    [
        ("$15<sup>99</sup> H<sub>2</sub>O", "$15<sup>99</sup> H<sub>2</sub>O"),
        ("<code>2<sup>n<sub>1</sub></sup></code>", "`2<sup>n<sub>1</sub></sup>`"),
        ("<pre>2<sup>8</sup></pre>", "```\n2<sup>8</sup>\n```"),
        ('$15<span style="vertical-align:super">99</span>', "$15<sup>99</sup>"),
        ('<p style="display:flex"><span>15</span><span>99</span>', "15 99"),
        ("<strike>20</strike>15", "~~20~~15"),
        ("<center>1</center><center>2</center>", "1\n\n2"),
        ("<select><option>1<option>2</select><button>3</button><button>4", "[1] [2] 3 4"),
        ("<input type=checkbox checked>a<input value=7><input type=hidden value=8>", "[x] a [7]"),
        ("<ruby>漢<rp>(</rp><rt>kan</rt><rp>)</rp></ruby>", "漢(kan)"),
        ("<math><mfrac><mn>1</mn><msup><mn>2</mn><mn>3</mn>", "(1)/(2<sup>3</sup>)"),
        ('<math alttext="x^2"><mi>x</mi><mn>2</mn></math>', "$x^2$"),
        ('<svg aria-label="Yes"><path/></svg>', "Yes"),
        ("snake_case 2*3 [1] &lt;T&gt;", "snake_case 2*3 [1] <T>"),
        ('<span style="text-decoration: red line-through">20</span>15', "~~20~~15"),
        ("<svg><text>a</text><g><text><tspan>1</tspan><tspan>2", "[Drawing: a; 1 2]"),
        ("<svg><foreignObject><p>a</p></foreignObject><text hidden>b", "[Drawing: a]"),
        ("a<iframe title=b src=http://a.test/>c</iframe>", "a\n\n[Frame: b](http://a.test/)"),
        ("a<iframe hidden src=http://a.test/></iframe><iframe src=about:blank>", "a"),
        ("<frameset><frame src=http://a.test/></frameset>", "[Frame](http://a.test/)"),
        ("<ol reversed><li>a<li>b<li>c</ol>", "3. a\n2. b\n1. c"),
        ("<svg><foreignObject><svg><text>a", "[Drawing: [Drawing: a]]"),
        ("<ol reversed start=9><li>a<li value=5>b<li>c</ol>", "9. a\n5. b\n4. c"),
        ("<ol start=3><li>a<li>b</ol>", "3. a\n4. b"),
        ("<ol start=-1><li>a<li>b</ol>", "- (-1) a\n- (0) b"),
        ("<ol><li>a<li value=-5>b<li>c</ol>", "- (1) a\n- (-5) b\n- (-4) c"),
        ("<ol reversed start=0><li>a<li>b</ol>", "- (0) a\n- (-1) b"),
        ("<ol start=999999999><li>a<li>b</ol>", "- (999999999) a\n- (1000000000) b"),
        ("<ol reversed><div><li>a</li><li>b</li></div><li>c</ol>", "3. a\n2. b\n1. c"),
        ('<base href="http://a.test/x/"><a href="y">z</a>', "[z](http://a.test/x/y)"),
        ("<pre>\n    a\n\n\n\tb  c<br>  d</pre>", "```\n    a\n\n\n\tb  c\n  d\n```"),
        ("<pre><span>if a:</span>\n<span>  </span>b</pre>", "```\nif a:\n  b\n```"),
        ("<pre><div>a</div><div>  b</div></pre>", "```\na\n  b\n```"),
        ("<pre>```\n a\n```</pre>", "````\n```\n a\n```\n````"),
        ("<ul><li>x<pre>a\n  b</pre></ul>", "- x\n  ```\n  a\n    b\n  ```"),
        ('<div style="white-space:pre">a\n  b</div>', "```\na\n  b\n```"),
    ],
)
def test_text_keeps_its_meaning(fetch, page, content):
    assert fetch(page).data["content"] == content


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("<tr><th>a<th>b<tr><td>1<td>2<tr><td>3<td>4", "a,b;1,2;3,4"),
        ("<tr><td>1<td>2", ",;1,2"),
        ("<tr><td><th>b<tr><th>x<td>2", ",b;x,2"),
        ("<tr><th>a<th>b<tr><td rowspan=2>1<td>2<tr><td>3", "a,b;1,2;1,3"),
        ("<tr><th>a<th>b<th>c<tr><td>1<td rowspan=2>2<td>3<tr><td>4<td>5", "a,b,c;1,2,3;4,2,5"),
        ("<tr><th>a<th>b<th>c<tr><td colspan=2 rowspan=2>1<td>2<tr><td>3", "a,b,c;1,1,2;1,1,3"),
        ("<tr><th>a<th>b<tr><td rowspan=0>1<td>2<tr><td>3<tbody><td>4<td>5", "a,b;1,2;1,3;4,5"),
        ("<thead><tr><th rowspan=9>a<th>b<tbody><tr><td>1<td>2", "a,b;1,2"),
        ("<tr><th>a<th>b<tr><td colspan=99999999999>all", "a,b;all,"),
        ('<tr><th colspan="2px">a<th colspan=x>b<tr><td colspan=0>1<td>2<td>3', "a,a,b;1,2,3"),
        ("<tr><th>a<tr><td>1<td>2", "a,;1,2"),
        ("<thead><th>a<th>b<tfoot><td>3<td>4<tbody><td>1<td>2", "a,b;1,2;3,4"),
        ("<tr><th>a<br>(km)<th>b<tr><td>1|2<td><p>3<p>4", "a<br>(km),b;1\\|2,3<br>4"),
        ("<tr><th>a<th>b<tr><td hidden>0<td style='visibility:hidden'>1<td>2", "a,b;,2"),
        ("<tr><th>a<th>b<tr><td>1<td><pre>x\n  y</pre>", "a,b;1,```<br>x<br>  y<br>```"),
        ("<form><tr><th>a<th>b</tr></form><tr><td><b>1<td>2", "a,b;**1**,2"),
    ],
)
def test_each_value_is_under_its_column(fetch, table, rows):
    header, rule, *body = fetch(f"<table>{table}</table>").data["content"].split("\n")
    assert set(rule) == set("| -")
    assert ";".join(",".join(line[2:-2].split(" | ")) for line in [header, *body]) == rows


def test_a_table_that_only_places_content_is_read_as_blocks(fetch):
    inner = "<table><caption>Sums</caption><tr><th>a<th>b<tr><td>1<td>2</table>"
    content = fetch(f"<table><tr><td>Menu<td><div>{inner}</div></table>").data["content"]
    assert content == "Menu\n\nSums\n\n| a | b |\n| --- | --- |\n| 1 | 2 |"
    content = fetch("<table><tr><td><pre>1\n2</pre><td><pre>a\n  b</pre></table>").data["content"]
    assert content.endswith("```\na\n  b\n```")


@pytest.mark.parametrize(
    "hidden",
    [
        "<p hidden>secret</p>",
        '<p style="color:red; DISPLAY : None !important">secret</p>',
        '<div style="visibility:hidden"><p>secret</p></div>',
        '<span style="font-size:0px">secret</span>',
        "<style>div > .x { display: none }</style><div><p class=x>secret</p></div>",
        "<dialog>secret</dialog>",
    ],
)
def test_hidden_text_is_left_out_and_counted(fetch, hidden):
    data = fetch(f"{hidden}<p>shown text").data
    assert (data["content"], data["note"]) == (
        "shown text",
        "Hidden text is left out: 6 characters.",
    )


@pytest.mark.parametrize(
    "page",
    [
        '<p style="display:none;display:block">shown',
        '<p style="visibility:hidden"><span style="visibility:visible">shown',
        '<p style="font-size:0"><span style="font-size:1rem">shown',
        '<p aria-hidden="true" class="hidden">shown',
        '<p hidden="until-found">shown',
        "<details>shown</details>",
        "<noscript>shown</noscript>",
        "<style>body { display: none; visibility: hidden }</style><p>shown",
        "<style media=print>p { display: none }</style><p>shown",
        "<style>@media print { p { display: none } }</style><p>shown",
        "<template><style>p { display: none }</style></template><p>shown",
        '<main></main><div hidden id="S:0">shown</div>',
        "<main hidden></main><p>shown",
        "<frameset><noframes>shown</noframes></frameset>",
        "<div>" * 490 + "shown",
    ],
)
def test_what_a_visitor_can_see_is_kept(fetch, page):
    data = fetch(page).data
    assert (data["content"], data.get("note")) == ("shown", None)


def test_a_page_that_is_mostly_hidden_says_how_to_read_it(fetch):
    page = '<p>Wait</p><div id="app" style="visibility:hidden">All of the article</div>'
    assert '"#app"' in fetch(page).data["note"]
    data = fetch(page, selector="#app").data
    assert data["content"] == "All of the article" and "hides" in data["note"]


@pytest.mark.parametrize("main", ["main", 'div role="main"'])
def test_the_main_content_is_read_without_the_menu(fetch, main):
    page = f"<ul>{'<li><a href=/x>Menu</a>' * 1000}</ul><{main}>Article"
    data = fetch(page).data
    assert data["content"] == "Article" and '"body"' in data["note"]
    assert "Menu" in fetch(page, selector="body").data["content"]


def test_without_main_the_menus_come_last(fetch):
    assert fetch("<nav>Menu</nav><p>Article").data["content"] == "Article\n\nMenu"


@pytest.mark.parametrize(
    ("selector", "content"),
    [
        ("div, p", "one\n\ntwo"),
        (".price", "two"),
        ("tr:last-child", "| x | 2 |"),
        ("td:last-child", "1\n\n2"),
        ("script", '```\n{"a": 1}\n```'),
        ("", None),
    ],
)
def test_a_selector_reads_part_of_a_page(fetch, selector, content):
    page = (
        '<title>T</title><script>{"a": 1}</script><div><p>one</div><p class=price>two'
        "<p class=price hidden>three</p><table><tr><td rowspan=2>x<td>1<tr><td>2</table>"
    )
    data = fetch(page, selector=selector).data
    assert (data["title"], data["content"]) == ("T", content or fetch(page).data["content"])


def test_a_selector_that_cannot_be_used_is_an_error(fetch):
    assert fetch("<p>a", selector="table").error.code == "no_match"
    assert fetch("<p>a", selector="p[").error.code == "invalid_selector"
    assert fetch("a", "text/plain", selector="p").error.code == "invalid_selector"


def test_a_web_component_is_read_with_its_slots_filled(fetch):
    page = (
        "<x-price><template shadowrootmode=open><style>p { display: none }</style>"
        "<slot name=item>None</slot>: "
        "<x-sum><template shadowrootmode=closed>$<slot></slot></template><slot></slot></x-sum> "
        "<slot name=unit>each</slot></template>15<i slot=item>Tea</i>"
        "<template shadowrootmode=open>A second tree</template></x-price><p>More"
    )
    assert fetch(page).data["content"] == "*Tea*: $15 each\n\nMore"


def test_an_empty_page_says_so(fetch):
    assert "JavaScript" in fetch('<div id="root"></div><script>go()</script>').data["note"]
    assert "empty" in fetch("").data["note"]
    assert "empty" in fetch("\n", "text/plain").data["note"]
    assert "selector" in fetch("<p></p>a", selector="p").data["note"]
    moved = '<meta http-equiv="refresh" content="0; url=http://a.test/new">'
    assert "http://a.test/new" in fetch(moved).data["note"]


def test_xhtml_may_close_any_element_in_its_start_tag(fetch):
    page = '<html><head><title/><script src="a.js"/></head><body><p>a<br/>b</p></body></html>'
    assert fetch(page, "application/xhtml+xml").data["content"] == "a  \nb"


@pytest.mark.parametrize(
    ("body", "kind", "content"),
    [
        (b"\x93caf\xe9\x94 \x80", "text/html; charset=iso-8859-1", "“café” €"),
        (b"\x93caf\xe9\x94 \x80", "text/csv; charset=ISO-8859-1", "“café” €"),
        (b"<meta charset=latin1>\x80", "text/html; charset=none", "€"),
        (b"<meta charset=latin1>\xc3\xa9", "text/html; charset=utf-8", "é"),
        (b"<meta charset=utf-16>\xc3\xa9", "text/html", "é"),
        (b"<!--" + b" " * 2000 + b"--><meta charset=koi8-r>\xfe\xc1\xca", "text/html", "Чай"),
        ("①髙".encode("cp932"), "text/html; charset=shift_jis", "①髙"),
        ("café".encode(), "text/html", "café"),
        ("café".encode("cp850"), "text/plain; charset=cp850", "café"),
    ],
)
def test_bytes_are_read_as_a_browser_reads_them(fetch, body, kind, content):
    data = fetch(body, kind).data
    assert (data["content"], data.get("note")) == (content, None)


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (b"", "text/html; charset=utf-8"),
        (b"<meta charset=utf-8>", "text/html"),
        (b"", "text/plain; charset=utf-8"),
    ],
)
def test_a_stray_byte_spoils_only_itself(fetch, start, kind):
    data = fetch(start + "Чай".encode() + b"\xff", kind).data
    assert data["content"] == "Чай\ufffd" and "\ufffd" in data["note"]


def test_an_undeclared_encoding_is_never_guessed_in_silence(fetch):
    stray = "café".encode() + b"\xff"
    assert "pass encoding" in fetch(stray).data["note"]
    assert fetch(stray, encoding="utf-8").data["content"] == "café\ufffd"
    assert fetch(b"<meta charset=utf-8>caf\xe9", encoding="latin-1").data["content"] == "café"
    for encoding in "cp1252", "utf-16le":
        body = "tea,€".encode(encoding)
        assert "encoding" in fetch(body, "text/csv").error.suggestion
        assert fetch(body, "text/csv", encoding=encoding).data["content"] == "tea,€"
    for encoding in "nonsense", "zlib":
        assert "not known" in fetch("a", encoding=encoding).text


def test_a_page_past_a_limit_is_refused(fetch):
    assert "500 levels" in fetch("<div>" * 20_000).text
    merged = f"<table><tr><td rowspan=0 colspan=1000>{'x' * 1000}<td>{'<tr>' * 1000}"
    assert fetch(merged).error.code == "response_too_large"
    links = f'<base href="http://a.test/{"x" * 2000}/">{"<a href=y>z</a>" * 6000}'
    assert fetch(links).error.code == "response_too_large"
