"""What goes on the wire, against the specification's table and against openapi-core."""

import string
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openapi_core import OpenAPI
from openapi_core.testing import MockRequest
from werkzeug.datastructures import ImmutableMultiDict
from werkzeug.http import parse_cookie

from tests.openapi.documents import (
    FORM,
    INTEGER,
    MULTIPART,
    STRING,
    STRINGS,
    document,
    fields,
    parameter,
    with_body,
)

RGB = fields(R=INTEGER, G=INTEGER, B=INTEGER)
VALUES = [
    (STRING, "blue"),
    (STRINGS, ["blue", "black", "brown"]),
    (RGB, {"R": 100, "G": 200, "B": 150}),
]
# "Style Examples" in OpenAPI 3.0.4 and 3.1.1: a string, an array and an object.
TABLE = {
    ("matrix", False): (";color=blue", ";color=blue,black,brown", ";color=R,100,G,200,B,150"),
    ("matrix", True): (";color=blue", ";color=blue;color=black;color=brown", ";R=100;G=200;B=150"),
    ("label", False): (".blue", ".blue,black,brown", ".R,100,G,200,B,150"),
    ("label", True): (".blue", ".blue.black.brown", ".R=100.G=200.B=150"),
    ("simple", False): ("blue", "blue,black,brown", "R,100,G,200,B,150"),
    ("simple", True): ("blue", "blue,black,brown", "R=100,G=200,B=150"),
    ("form", False): ("?color=blue", "?color=blue,black,brown", "?color=R,100,G,200,B,150"),
    ("form", True): ("?color=blue", "?color=blue&color=black&color=brown", "?R=100&G=200&B=150"),
    ("spaceDelimited", False): (
        None,
        "?color=blue%20black%20brown",
        "?color=R%20100%20G%20200%20B%20150",
    ),
    ("pipeDelimited", False): (
        None,
        "?color=blue%7Cblack%7Cbrown",
        "?color=R%7C100%7CG%7C200%7CB%7C150",
    ),
    ("deepObject", True): (None, None, "?color%5BR%5D=100&color%5BG%5D=200&color%5BB%5D=150"),
}


@pytest.mark.parametrize(("style", "explode"), TABLE)
def test_each_style_is_written_as_in_the_specifications_table(send, style, explode):
    for (schema, value), written in zip(VALUES, TABLE[style, explode], strict=True):
        if written is not None:
            location, path = ("query", "/x/") if written[0] == "?" else ("path", "/x/{color}")
            color = parameter("color", location, schema, style=style, explode=explode)
            assert send(document(color, path=path), {"color": value}).path == f"/x/{written}"


@pytest.mark.parametrize("explode", [False, True])
def test_a_header_is_written_in_the_simple_style(send, explode):
    for (schema, value), written in zip(VALUES, TABLE["simple", explode], strict=True):
        color = parameter("color", "header", schema, explode=explode)
        assert send(document(color), {"color": value}).headers["color"] == written


@pytest.mark.parametrize(
    ("collection_format", "written"),
    [
        (None, "t=a,b"),
        ("csv", "t=a,b"),
        ("ssv", "t=a%20b"),
        ("tsv", "t=a%09b"),
        ("pipes", "t=a%7Cb"),
        ("multi", "t=a&t=b"),
    ],
)
def test_swaggers_collection_formats(send, collection_format, written):
    tags = {"name": "t", "in": "query", **STRINGS, "collectionFormat": collection_format}
    assert send(document(tags, version="2.0"), {"t": ["a", "b"]}).path == f"/x?{written}"


def texts(alphabet):
    return st.text(alphabet, min_size=1, max_size=8)


ANY = st.characters(exclude_categories=["Cs", "Cc"])
TEXT = texts(st.sampled_from("&=+#%?/;,. |[]\"'\\") | ANY)
# openapi-core splits a value after it has decoded it, so it cannot read an escaped delimiter.
ITEM = texts(st.sampled_from("&+#%?[]é日" + string.ascii_letters))
WORD = texts(string.ascii_letters + string.digits + "&+#%?/")
ITEMS = st.lists(ITEM, min_size=1, max_size=3)
POINT = fields("x", "label", x=INTEGER, label=STRING)
POINTS = st.fixed_dictionaries({"x": st.integers(), "label": ITEM})
# It misreads spaceDelimited, and exploded objects in a query, so only the table checks those.
PARAMETERS = [
    ("path", "simple", False, STRING, ITEM),
    *[
        ("path", style, explode, schema, values)
        for style in ("simple", "label", "matrix")
        for explode in (False, True)
        for schema, values in ((INTEGER, st.integers()), (STRINGS, ITEMS), (POINT, POINTS))
    ],
    ("query", "form", True, STRING, TEXT),
    ("query", "form", True, {"type": "boolean"}, st.booleans()),
    ("query", "form", True, {"type": "number"}, st.floats(allow_nan=False, allow_infinity=False)),
    ("query", "form", True, STRINGS, st.lists(TEXT, min_size=1, max_size=3)),
    ("query", "form", False, STRINGS, ITEMS),
    ("query", "form", False, POINT, POINTS),
    ("query", "pipeDelimited", False, STRINGS, ITEMS),
    ("query", "deepObject", True, POINT, POINTS),
    ("header", "simple", False, STRING, WORD),
    ("header", "simple", False, STRINGS, st.lists(WORD, min_size=1, max_size=3)),
    ("cookie", "form", False, STRING, TEXT),
    ("cookie", "form", False, STRINGS, ITEMS),
]


def decoded(source, site, request):
    """Read a request as a server would, and unmarshal it with openapi-core."""
    url = urlsplit(request.path)
    cookies = parse_cookie(request.headers.get("cookie", ""))
    # A router would give it the segment, under a name that is marked with its style.
    segment = unquote(url.path.removeprefix("/x/"))
    mock = MockRequest(
        site.url,
        request.command,
        url.path,
        path_pattern="/x" if url.path == "/x" else "/x/{v}",
        view_args=dict.fromkeys(["v", "v*", ".v", ".v*", ";v", ";v*"], segment),
        args=ImmutableMultiDict(parse_qsl(url.query, keep_blank_values=True)),
        headers=dict(request.headers),
        cookies={name: unquote(value) for name, value in cookies.items()},
        data=request.body,
        content_type=request.headers.get("content-type", ""),
    )
    result = source.unmarshal_request(mock)
    result.raise_for_errors()
    return result


@pytest.mark.extended
@pytest.mark.parametrize(("location", "style", "explode", "schema", "values"), PARAMETERS)
def test_openapi_core_decodes_the_arguments(api, site, location, style, explode, schema, values):
    declared = parameter("v", location, schema, style=style, explode=explode)
    source = document(declared, path="/x/{v}" if location == "path" else "/x")
    toolkit, reader = api(source), OpenAPI.from_dict(source)

    @settings(max_examples=12)
    @given(values)
    def check(value):
        toolkit.sync.call("op", {"v": value})
        assert getattr(decoded(reader, site, site.seen.pop()).parameters, location) == {"v": value}

    check()


@pytest.mark.parametrize("media_type", ["application/json", FORM, MULTIPART])
def test_openapi_core_decodes_the_body(api, site, media_type):
    schema = fields("name", name=STRING, count=INTEGER, ok={"type": "boolean"}, tags=STRINGS)
    source = with_body(schema, media_type=media_type)
    toolkit, reader = api(source), OpenAPI.from_dict(source)
    optional = {"count": st.integers(), "ok": st.booleans(), "tags": st.lists(TEXT, min_size=1)}
    values = st.fixed_dictionaries({"name": TEXT}, optional=optional)
    if media_type == MULTIPART:  # It reads every part as text, and a missing list as an empty one.
        values = st.fixed_dictionaries({"name": TEXT, "tags": optional["tags"]})

    @settings(max_examples=40)
    @given(values)
    def check(arguments):
        toolkit.sync.call("op", arguments)
        assert decoded(reader, site, site.seen.pop()).body == arguments

    check()


def test_a_path_value_stays_one_segment(send):
    source = document(parameter("id", "path"), path="/x/{id}/y")
    assert send(source, {"id": "a/b?c#d%2F é"}).path == "/x/a%2Fb%3Fc%23d%252F%20%C3%A9/y"


@pytest.mark.parametrize("value", ["", ".", "..", "a/../b", "..\\b", "..;x"])
def test_a_path_value_that_would_change_the_path_is_refused(refusal, value):
    source = document(parameter("id", "path"), path="/x/{id}/y")
    assert "Nothing was sent. id: a value in the path cannot be" in refusal(source, {"id": value})


def test_two_path_values_cannot_make_a_dot_segment_together(refusal):
    source = document(parameter("a", "path", style="label"), path="/x/{a}")
    assert "cannot be . or .." in refusal(source, {"a": "."})


@pytest.mark.parametrize(
    ("declared", "value", "cause"),
    [
        (parameter("v", "header"), "a\r\nX-Admin: 1", "one line of ASCII"),
        (parameter("v", "header", STRINGS), ["a,b"], "cannot hold ','"),
        (parameter("v", "query", STRINGS, style="pipeDelimited"), ["a|b"], "cannot hold '|'"),
        (parameter("v", "query", STRINGS), [], "empty list"),
        (parameter("v", "query", {"type": "array"}), [[1]], "inside another"),
        (parameter("v", "query", {"type": "object"}), {"limit": 1}, "another parameter"),
        (parameter("v", "query", {"type": "object"}, style="deepObject"), {"a]": 1}, "bracket"),
    ],
)
def test_a_value_that_the_server_would_misread_is_refused(refusal, declared, value, cause):
    assert cause in refusal(document(declared, parameter("limit")), {"v": value})


def test_a_parameter_with_json_content_is_sent_as_json(send):
    declared = {"name": "v", "in": "query", "content": {"application/json": {"schema": POINT}}}
    request = send(document(declared), {"v": {"x": 1, "label": "a&b"}})
    assert request.query == {"v": '{"x":1,"label":"a&b"}'}


def test_reserved_characters_are_kept_only_where_they_are_harmless(send):
    source = document(parameter("v", allowReserved=True))
    assert send(source, {"v": "a/b:c&admin=1#"}).path == "/x?v=a/b:c%26admin%3D1%23"


def test_defaults_are_not_sent(send):
    size = {"type": "integer", "default": 20}
    source = with_body(fields(name=STRING, size=size), parameter("limit", schema=size))
    request = send(source, {"name": "a"})
    assert (request.path, request.json) == ("/x", {"name": "a"})


def test_a_cookie_is_encoded_only_where_it_must_be(send):
    request = send(document(parameter("c", "cookie")), {"c": "a@b/c==; d%"})
    assert request.headers["cookie"] == "c=a@b/c==%3B%20d%25"
