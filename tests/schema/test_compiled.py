import http.server
import threading

import pytest

from tool4py import DefinitionError, validate


def accepts(node, value):
    return validate({"properties": {"x": node}}, {"x": value}) == []


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        (r"^\d{5}$", "12345", True),
        (r"^\d{5}$", "12345\n", False),
        (r"^\d{5}$", "١٢٣٤٥", False),
        (r"^[\d]+$", "١", False),
        (r"^[^\D]$", "7", True),
        (r"^\w+$", "é", False),
        (r"^[\W]$", "é", True),
        (r"^\p{L}+$", "北京é", True),
        (r"^a.b$", "a\rb", False),
        (r"^a[^]b$", "a\nb", True),
        (r"a[]", "a", False),
        (r"^\s$", "\ufeff", True),
        (r"\bb", "éb", True),
        (r"^\u{1F600}\uD83D\uDE00$", "😀😀", True),
        (r"^(?<q>a)\k<q>$", "aa", True),
        (r"^a{,2}$", "a{,2}", True),
        (r"^[$.[]+$", "$.[", True),
        (r"b", "abc", True),
    ],
)
def test_patterns_have_json_schemas_meaning(pattern, text, matches):
    assert accepts({"pattern": pattern}, text) is matches


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2024-02-29", ["2023-02-29", "20240229", "2024-02-29\n", "03/05/2026"]),
        ("date-time", "2024-01-01t10:00:00.5z", ["2024-01-01T10:00:00", "2024-01-01"]),
        ("time", "23:59:59+01:00", ["24:00:00Z", "10:00:00"]),
        ("duration", "P1Y2M3DT4H", ["P", "PT", "P1H", "P1W2D"]),
        ("email", "a.b+c@example.com", ["a@", "a b@example.com", "a@b.c\nBcc: x"]),
        ("hostname", "a-b.example.com", ["-a.com", "a_b", "a" * 64]),
        ("ipv4", "10.0.0.1", ["10.0.0.256", "010.0.0.1"]),
        ("ipv6", "::ffff:1.2.3.4", ["::1%eth0", "1::2::3"]),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", ["123e4567e89b12d3a456426614174000"]),
        ("uri", "https://example.com/a%20b?q=1#x", ["example.com", "http://a b", "a:%zz"]),
    ],
)
def test_formats_are_checked(name, good, bad):
    assert accepts({"format": name}, good)
    assert [text for text in [*bad, "junk!"] if accepts({"format": name}, text)] == []


@pytest.mark.parametrize(
    ("node", "value", "valid"),
    [
        ({"multipleOf": 0.01}, 19.99, True),
        ({"multipleOf": 0.01}, 19.995, False),
        ({"type": "integer"}, 3.0, True),
        ({"type": "integer"}, True, False),
        ({"enum": [1]}, True, False),
        ({"enum": [[1]]}, [1.0], True),
        ({"uniqueItems": True}, [1, True, {"a": 0}, {"a": False}], True),
        ({"uniqueItems": True}, [{"a": 1, "b": 2}, {"b": 2, "a": 1.0}], False),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, 1, False),
        ({"format": "not-a-known-one"}, "x", True),
        ({"type": "integer", "default": "bad"}, 1, True),
        (False, 1, False),
        ({"patternProperties": {r"^\p{Lu}": {}}, "additionalProperties": False}, {"É": 1}, True),
        ({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": False}, {"b": 1}, False),
    ],
)
def test_each_keyword_follows_json_and_not_python(node, value, valid):
    assert accepts(node, value) is valid


def test_the_named_draft_is_used():
    node = {"properties": {"x": {"minimum": 1, "exclusiveMinimum": True}}}
    [problem] = validate({"$schema": "http://json-schema.org/draft-04/schema#", **node}, {"x": 1})
    assert str(problem) == "x: expected more than 1, got 1"
    with pytest.raises(DefinitionError, match=r"properties\.x\.exclusiveMinimum"):
        validate(node, {})


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "dict"},
        {"properties": {"x": {"pattern": "("}}},
        {"properties": {"x": {"$ref": "#/$defs/gone"}}},
        {"$ref": "#"},
        {"$defs": {"a": {"anyOf": [{"$ref": "#/$defs/a"}]}}},
        {"$ref": "#/elsewhere", "elsewhere": {"type": 5}},
        {"$schema": "https://example.com/mine"},
        {"default": {1, 2}},
    ],
)
def test_an_invalid_schema_is_a_definition_error(schema):
    with pytest.raises(DefinitionError):
        validate(schema, {})


def test_a_ref_is_never_fetched(tmp_path):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)

    local = tmp_path / "schema.json"
    local.write_text("{}")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for ref in (f"http://127.0.0.1:{server.server_port}/s", local.as_uri()):
            with pytest.raises(DefinitionError, match="Nothing is fetched"):
                validate({"properties": {"x": {"$ref": ref}}}, {"x": 1})
        server.shutdown()
    assert asked == []


def test_unions_in_unions_do_not_take_exponential_time():
    branches = [
        {"properties": {"next": {"$ref": "#"}, "v": {"type": kind}}} for kind in ("null", "string")
    ]
    value = {"v": 1}
    for _ in range(60):
        value = {"next": value, "v": "s"}
    [problem] = validate({"anyOf": branches}, value)
    assert problem.path == "next." * 60 + "v"
