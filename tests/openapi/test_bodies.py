import email
import email.policy
from urllib.parse import parse_qsl

import pytest

from tests.openapi.documents import (
    FILE,
    FORM,
    INTEGER,
    MULTIPART,
    STRING,
    STRINGS,
    document,
    fields,
    with_body,
)


def parts(request):
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + request.body, policy=email.policy.HTTP)
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get("content-type"),
            part.get_payload(decode=True),
        )
        for part in message.iter_parts()
    ]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (STRINGS, ["a", "b"]),
        (STRINGS, []),
        ({"type": "object"}, {"any": {"thing": None}}),
        ({"type": "object", "additionalProperties": INTEGER}, {"a": 1}),
        ({"oneOf": [fields("a", a=STRING), fields("b", b=INTEGER)]}, {"b": 1}),
        ({}, 5),
        (STRING, "é"),
    ],
)
def test_a_json_body_without_fields_of_its_own_is_one_argument(send, schema, value):
    request = send(with_body(schema), {"body": value})
    assert (request.headers["content-type"], request.json) == ("application/json", value)


def test_a_required_body_is_sent_even_if_it_is_empty(send):
    assert send(with_body(fields(a=STRING))).body == b"{}"


def test_a_json_type_of_its_own_is_kept(send):
    source = with_body(fields(a=STRING), media_type="application/merge-patch+json", method="patch")
    assert send(source, {"a": "b"}).headers["content-type"] == "application/merge-patch+json"


def test_a_form_with_deep_objects_is_written_as_stripe_reads_it(send):
    items = {"type": "array", "items": fields(price=STRING, quantity=INTEGER)}
    deep = {"style": "deepObject", "explode": True}
    source = with_body(
        fields(name=STRING, items=items, metadata={"type": "object"}),
        media_type=FORM,
        encoding={"items": deep, "metadata": deep},
    )
    arguments = {"name": "a&b", "items": [{"price": "p", "quantity": 2}], "metadata": {"k": "v"}}
    assert parse_qsl(send(source, arguments).body.decode()) == [
        ("name", "a&b"),
        ("items[0][price]", "p"),
        ("items[0][quantity]", "2"),
        ("metadata[k]", "v"),
    ]


def test_files_go_with_their_names_and_types(send):
    schema = fields(note=STRING, meta=fields(a=INTEGER), files={"type": "array", "items": FILE})
    files = [
        {"filename": "résumé.txt", "content": "é\r\n"},
        {"filename": "dot", "content": "AP8=", "encoding": "base64", "media_type": "image/png"},
    ]
    request = send(
        with_body(schema, media_type=MULTIPART), {"note": "hi", "meta": {"a": 1}, "files": files}
    )
    assert parts(request) == [
        ("note", None, None, b"hi"),
        ("meta", None, "application/json", b'{"a":1}'),
        ("files", "résumé.txt", "text/plain", "é\r\n".encode()),
        ("files", "dot", "image/png", b"\x00\xff"),
    ]


def test_swaggers_file_type_makes_a_multipart_body(send):
    upload = {"name": "f", "in": "formData", "type": "file", "required": True}
    source = document(upload, method="post", version="2.0")
    request = send(source, {"f": {"filename": "a.csv", "content": "1,2"}})
    assert parts(request) == [("f", "a.csv", "text/csv", b"1,2")]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ({"filename": 'a"; name="admin'}, "has a quote"),
        ({"filename": "a\r\nX: y"}, "control character"),
        ({"media_type": "text/plain\r\nX: y"}, "is not a media type"),
        ({"content": "not base64!", "encoding": "base64"}, "not valid base64"),
    ],
)
def test_a_file_that_would_arrive_changed_is_refused(refusal, file, cause):
    source = with_body(fields(f=FILE), media_type=MULTIPART)
    assert cause in refusal(source, {"f": {"filename": "a", "content": ""} | file})


def test_text_is_sent_as_it_is(send):
    request = send(with_body(STRING, media_type="text/markdown"), {"body": "# é"})
    assert request.headers["content-type"] == "text/markdown; charset=utf-8"
    assert request.body == "# é".encode()


def test_bytes_are_sent_from_base64(send):
    source = with_body(FILE, media_type="application/octet-stream")
    assert send(source, {"body": {"content": "AP8=", "encoding": "base64"}}).body == b"\x00\xff"


def test_a_required_file_is_sent_as_multipart_even_if_json_is_listed(send):
    source = with_body(fields("f", f=FILE))
    content = source["paths"]["/x"]["post"]["requestBody"]["content"]
    content[MULTIPART] = content["application/json"]
    request = send(source, {"f": {"filename": "a.txt", "content": "hi"}})
    assert b'filename="a.txt"\r\nContent-Type: text/plain\r\n\r\nhi\r\n' in request.body
