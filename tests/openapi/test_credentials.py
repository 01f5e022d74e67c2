import base64
import json

import pytest

from tests.openapi.documents import (
    FORM,
    STRING,
    document,
    fields,
    parameter,
    parameters_of,
    with_body,
)
from tool4py import DefinitionError, Toolkit
from tool4py.openapi import load_api

SECRET = "sk-live-0123456789"
BEARER = {"type": "http", "scheme": "bearer"}


def secured(**schemes):
    return {"components": {"securitySchemes": schemes}, "security": [{n: []} for n in schemes]}


def key(location, name="key"):
    return {"type": "apiKey", "in": location, "name": name}


@pytest.mark.parametrize(
    ("scheme", "header", "written"),
    [
        (BEARER, "authorization", f"Bearer {SECRET}"),
        ({"type": "oauth2", "flows": {}}, "authorization", f"Bearer {SECRET}"),
        (key("header", "X-Key"), "x-key", SECRET),
        (key("cookie"), "cookie", f"key={SECRET}"),
    ],
)
def test_a_credential_goes_where_its_scheme_says(send, scheme, header, written):
    request = send(document(root=secured(main=scheme)), credentials={"main": SECRET})
    assert request.headers[header] == written


def test_basic_authentication_and_a_key_in_the_query(send):
    root = secured(login={"type": "http", "scheme": "basic"}, key=key("query"))
    source = document(root=root, security=[{"login": [], "key": []}])
    request = send(source, credentials={"login": ("ana", "pässword"), "key": "a&b=c-0123"})
    assert (
        request.headers["authorization"][6:] == base64.b64encode("ana:pässword".encode()).decode()
    )
    assert request.query == {"key": "a&b=c-0123"}


def test_an_operation_that_needs_no_credential_gets_none(send):
    source = document(root=secured(main=BEARER), security=[])
    assert "authorization" not in send(source, credentials={"main": SECRET}).headers


@pytest.mark.parametrize("credentials", [{}, {"main": SECRET}])
def test_a_credential_that_is_also_a_parameter_is_hidden(credentials):
    listed = parameter("x-key", "header", required=True), parameter("Authorization", "header")
    source = document(*listed, parameter("q"), root=secured(main=key("header", "X-Key")))
    assert [*parameters_of(source, credentials=credentials)["properties"]] == ["q"]


def test_a_bearer_token_that_is_also_a_field_is_hidden_but_a_cursor_is_not(send):
    token = {**STRING, "description": "Authentication token."}
    source = with_body(fields("token", token=token, text=STRING), media_type=FORM)
    source |= secured(main=BEARER)
    assert [*parameters_of(source)["properties"]] == ["text"]
    assert send(source, {"text": "hi"}, credentials={"main": SECRET}).body == b"text=hi"
    cursor = parameter("token", description="The next page.")
    assert "token" in parameters_of(document(cursor, root=secured(main=BEARER)))["properties"]


def test_a_credential_may_name_a_parameter_of_a_document_without_schemes(send):
    source = document(parameter("api_key", required=True))
    assert send(source, credentials={"api_key": SECRET}).query == {"api_key": SECRET}


@pytest.mark.parametrize("status", [200, 401])
def test_a_credential_that_the_server_echoes_is_redacted(api, site, status):
    toolkit = api(document(root=secured(key=key("query"))), credentials={"key": SECRET})
    site.page("/x", {"echo": "x" * 980 + SECRET}, status, link=f"</x?key={SECRET}&page=2>")
    result = toolkit.sync.call("op")
    assert "[redacted]" in result.text
    assert SECRET[:9] not in json.dumps(result.to_dict()) + repr(toolkit.describe())


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_no_redirect_is_followed(api, site, start_site, status):
    elsewhere = start_site()
    site.page("/x", status=status, location=elsewhere.page("/y"))
    result = api(document(root=secured(main=BEARER)), credentials={"main": SECRET}).sync.call("op")
    assert f"Its redirect to {elsewhere.url}/y was not followed." in result.error.message
    assert elsewhere.seen == []


def test_credentials_need_a_base_url():
    source = document(root=secured(main=BEARER) | {"servers": [{"url": "https://a.example"}]})
    with pytest.raises(DefinitionError, match="credentials need base_url="):
        load_api(source, credentials={"main": SECRET})


def test_an_operations_own_server_does_not_get_the_credentials(send, start_site):
    elsewhere = start_site()
    source = document(root=secured(main=BEARER), servers=[{"url": elsewhere.url}])
    assert SECRET in send(source, credentials={"main": SECRET}).headers["authorization"]
    assert elsewhere.seen == []


def test_a_documents_own_server_must_be_public(site):
    result = Toolkit(load_api(document(root={"servers": [{"url": site.url}]}))).sync.call("op")
    assert (result.error.code, site.seen) == ("address_not_allowed", [])


@pytest.mark.parametrize(
    ("credentials", "message"),
    [
        ({"mian": SECRET}, "names no security scheme .* its schemes are: 'main'"),
        ({"main": f"{SECRET}\n"}, "one line of ASCII"),
        ({"main": None}, "not empty"),
    ],
)
def test_a_wrong_credential_raises_without_showing_it(credentials, message):
    with pytest.raises(DefinitionError, match=message) as raised:
        parameters_of(document(root=secured(main=BEARER)), credentials=credentials)
    assert SECRET not in str(raised.value)


def test_a_document_that_names_no_scheme_takes_the_authorization_header(send):
    request = send(document(), credentials={"Authorization": f"Bearer {SECRET}"})
    assert request.headers["authorization"] == f"Bearer {SECRET}"


@pytest.mark.parametrize(
    ("name", "warnings"),
    [("a", []), ("b", ["no operation asks for the credential 'b', so it is never sent"])],
)
def test_a_credential_that_no_operation_asks_for_is_warned_of(name, warnings):
    source = document(root=secured(a=BEARER, b=key("query")), security=[{"a": []}])
    [skill] = load_api(source, base_url="https://a.example", credentials={name: SECRET})
    assert skill.warnings == warnings


@pytest.mark.parametrize("password", ["", "X", "api_token"])
def test_a_key_that_is_sent_as_the_users_name_is_redacted(api, site, password):
    source = document(root=secured(login={"type": "http", "scheme": "basic"}))
    site.page("/x", {"api_token": SECRET})
    result = api(source, credentials={"login": (SECRET, password)}).sync.call("op")
    assert result.data == {"api_token": "[redacted]"}


def test_a_credential_is_redacted_from_a_file(api, site):
    site.page("/x", b"caf\xe9 " + SECRET.encode(), content_type="text/plain")
    result = api(document(root=secured(main=BEARER)), credentials={"main": SECRET}).sync.call("op")
    assert [block.data for block in result.content] == [b"caf\xe9 [redacted]"]
