"""A fork for each caller, tokens, and whose a session is."""

import anyio
import attrs
import pytest
from mcp import Client, MCPError
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from starlette.exceptions import HTTPException

from tests.mcp_server.clients import HELLO, client_of, message, open_session, text, web_client
from tool4py import DefinitionError, Hook, Skill, ToolError, Toolkit, injected, tool
from tool4py.mcp import asgi_app, serve, server
from tool4py.mcp._serving import callers

pytestmark = pytest.mark.anyio
PING = message("ping")


@attrs.frozen
class User:
    name: str


@tool
def open_case(project: str, user: User = injected()) -> str:
    """Open a case."""
    return f"{user.name} in {project}"


@tool
def purge() -> str:
    """Delete everything."""
    return "purged"


@attrs.define
class Desk(Hook):
    toolkit: Toolkit = attrs.Factory(lambda: Toolkit([open_case]))
    admins: set[str] = attrs.Factory(lambda: {"ann"})
    requests: list[str] = attrs.Factory(list)
    calls: list[str] = attrs.Factory(list)

    def __attrs_post_init__(self):
        admin = Skill("admin", "For admins.", [purge], guide="Purge with care.")
        self.toolkit.add(admin, active=False, locked=True)

    def before_call(self, call, params):
        self.calls.append(call.name)

    def fork(self, name):
        fork = self.toolkit.fork(context=[User(name)], scope=name, hooks=[self])
        fork.restrict("open_case", {"project": [f"{name}'s"]})
        if name in self.admins:
            fork.activate("admin")
        return fork

    async def toolkit_for(self, request):
        self.requests.append(request.headers.get("mcp-method", request.method))
        match request.headers.get("user"):
            case None:
                return None
            case "gone":
                raise ToolError("This account is closed.")
            case "banned":
                raise HTTPException(403)
            case "buggy":
                return "a toolkit"
            case name:
                return self.fork(name)


async def listed(client):
    return {each.name: each.input_schema for each in (await client.list_tools()).tools}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_each_user_has_their_own_tools_choices_instructions_and_hooks(serving, mode):
    desk = Desk()
    async with (
        serving(desk.toolkit_for) as url,
        client_of(url, mode, user="ann") as ann,
        client_of(url, mode, user="bob") as bob,
    ):
        assert "Purge with care." in ann.instructions
        assert not bob.instructions
        assert list(await listed(ann)) == ["open_case", "purge"]
        [schema] = (await listed(bob)).values()
        assert schema["properties"]["project"]["enum"] == ["bob's"]
        assert await text(bob, "open_case", project="bob's") == "bob in bob's"
        assert "invalid_arguments" in await text(bob, "open_case", project="ann's")
        assert await text(ann, "purge") == "purged"
        desk.admins.clear()
        assert "inactive_tool" in await text(ann, "purge")
    assert desk.calls == ["open_case", "purge"]


async def test_the_function_is_called_once_for_a_request(serving):
    desk = Desk()
    async with serving(desk.toolkit_for) as url, client_of(url, user="bob") as bob:
        await bob.list_tools()
        await text(bob, "open_case", project="bob's")
    assert desk.requests == ["server/discover", "tools/list", "tools/call"]


async def test_a_refusal_is_an_http_status(serving):
    async with serving(Desk().toolkit_for) as url, web_client() as web:
        answers = [
            await web.post(url, json=message("initialize", **HELLO), headers=headers)
            for headers in ({}, {"user": "gone"}, {"user": "banned"}, {"user": "buggy"})
        ]
    assert [answer.status_code for answer in answers] == [401, 401, 403, 500]
    assert answers[1].headers["www-authenticate"] == "Bearer"
    assert answers[1].json()["error"]["message"] == "This account is closed."


@pytest.mark.parametrize("header", ["user", "authorization"])
async def test_a_session_belongs_to_whoever_began_it(serving, header):
    function = Desk().toolkit_for if header == "user" else lambda request: Toolkit()
    async with serving(function) as url, web_client() as web:
        session = await open_session(web, url, **{header: "ann"})
        stolen = {**session, header: "bob"}
        for method in ("POST", "GET", "DELETE"):
            assert (await web.request(method, url, json=PING, headers=stolen)).status_code == 404
        assert (await web.post(url, json=PING, headers=session)).status_code == 200


async def test_a_users_switches_last_for_their_session(serving):
    toolkit = Toolkit(meta_tools=True)
    toolkit.add(Skill("cleaning", "Cleaning.", [purge]), active=False)
    shared = toolkit.fork(scope="team")
    async with serving(lambda _: shared) as url, client_of(url) as ann, client_of(url) as bob:
        assert ann.protocol_version == "2025-11-25"
        await text(ann, "reset_equipped_tools", to_activate=["cleaning"])
        assert "purge" in await listed(ann)
        assert "purge" not in await listed(bob)
    assert shared.active == ()


def verify(token):
    name, _, flaw = token.partition("-")
    if name not in ("ann", "bob"):
        return None
    return AccessToken(
        token=token,
        client_id="app",
        subject=name,
        scopes=[] if flaw == "weak" else ["tools"],
        expires_at=1 if flaw == "old" else None,
        resource="https://other.example" if flaw == "foreign" else "https://desk.example/mcp",
    )


class Verifier:
    async def verify_token(self, token):
        return verify(token)


@pytest.mark.parametrize("verifier", [verify, Verifier()])
async def test_a_verified_token_says_who_calls(serving, verifier):
    desk = Desk()
    async with (
        serving(lambda r: desk.fork(r.user.access_token.subject), verify_token=verifier) as url,
        client_of(url, authorization="Bearer bob") as bob,
        web_client() as web,
    ):
        assert await text(bob, "open_case", project="bob's") == "bob in bob's"
        for headers in ({}, {"authorization": "Bearer eve"}, {"authorization": "Bearer ann-old"}):
            answer = await web.post(url, json=PING, headers=headers)
            assert answer.status_code == 401
            assert "invalid." not in answer.headers["www-authenticate"]
        session = await open_session(web, url, authorization="Bearer ann")
        for token, status in [("ann-renewed", 200), ("bob", 404)]:
            headers = {**session, "authorization": f"Bearer {token}"}
            assert (await web.post(url, json=PING, headers=headers)).status_code == status


async def test_a_refused_client_is_told_where_to_sign_in(serving):
    auth = AuthSettings(
        issuer_url="https://login.example",
        resource_server_url="https://desk.example/mcp",
        required_scopes=["tools"],
        validate_token_resource=True,
    )
    path = "/.well-known/oauth-protected-resource/mcp"
    async with serving(lambda _: None, verify_token=verify, auth=auth) as url, web_client() as web:
        for token, status in [("eve", 401), ("ann-foreign", 401), ("ann-weak", 403), ("ann", 401)]:
            answer = await web.post(url, json=PING, headers={"authorization": f"Bearer {token}"})
            assert answer.status_code == status
            assert f"https://desk.example{path}" in answer.headers["www-authenticate"]
        metadata = (await web.get(url.removesuffix("/mcp") + path)).json()
    assert metadata["authorization_servers"] == ["https://login.example"]


async def test_a_verifier_that_returns_true_lets_nobody_in(serving):
    async with serving(Toolkit(), verify_token=bool) as url, web_client() as web:
        answer = await web.post(url, json=PING, headers={"authorization": "Bearer eve"})
    assert answer.status_code == 500


@pytest.mark.parametrize("settings", [{}, {"verify_token": verify}])
async def test_an_abandoned_session_makes_room_for_a_new_one(serving, monkeypatch, settings):
    monkeypatch.setattr(callers, "MAX_SESSIONS", 3)
    started = anyio.Event()

    @tool
    async def slow() -> None:
        started.set()
        await anyio.sleep_forever()

    async with (
        serving(Toolkit([slow]), **settings) as url,
        web_client(authorization="Bearer ann") as web,
    ):
        sessions = [await open_session(web, url) for _ in range(3)]
        listening, working, _ = sessions
        async with web.stream("GET", url, headers=listening):
            call = message("tools/call", 2, name="slow")
            async with web.stream("POST", url, json=call, headers=working):
                await started.wait()
            sessions += [await open_session(web, url) for _ in range(3)]
        answers = [await web.post(url, json=PING, headers=each) for each in sessions]
    assert [answer.status_code for answer in answers] == [200, 200, 404, 404, 404, 200]


async def test_a_closed_session_takes_no_room(serving, monkeypatch):
    monkeypatch.setattr(callers, "MAX_SESSIONS", 2)
    async with serving(Toolkit()) as url, web_client() as web:
        idle = await open_session(web, url)
        for _ in range(3):
            await web.delete(url, headers=await open_session(web, url))
        assert (await web.post(url, json=PING, headers=idle)).status_code == 200


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_each_client_in_the_process_has_its_own_switches(mode):
    toolkit = Toolkit(meta_tools=True)
    toolkit.add(Skill("cleaning", "Cleaning.", [purge]), active=False)
    shared = server(toolkit)
    async with Client(shared, mode=mode) as ann, Client(shared, mode=mode) as bob:
        await text(ann, "reset_equipped_tools", to_activate=["cleaning"])
        assert await text(ann, "purge") == "purged"
        assert "inactive_tool" in await text(bob, "purge")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_without_http_the_function_gets_none(mode):
    desk, requests = Desk(), set()

    def toolkit_for(request):
        requests.add(request)
        if not desk.admins:
            raise ToolError("Signed out.")
        return desk.fork("ann")

    async with Client(server(toolkit_for), mode=mode) as client:
        assert await text(client, "purge") == "purged"
        desk.admins.clear()
        with pytest.raises(MCPError, match="Signed out"):
            await client.call_tool("purge")
    assert requests == {None}


@pytest.mark.parametrize(
    ("target", "settings", "advice"),
    [
        (purge, {}, "pass Toolkit"),
        ([purge], {}, "pass Toolkit"),
        (print, {"scope": str}, "return toolkit.fork"),
        (print, {"ask": "purge"}, "a list"),
        (print, {"ask": [purge]}, "names"),
        (Toolkit([purge]), {"ask": ["prune"]}, "'prune', which is no tool"),
        (Toolkit([purge]), {"annotations": {"prune": {}}}, "'prune', which is no tool"),
        (print, {"annotations": {"purge": "Purge"}}, "takes a dict"),
        (print, {"annotations": {"purge": {"destructive": True}}}, "destructiveHint"),
        (print, {"annotations": {"purge": {"readOnlyHint": "no"}}}, "bool"),
        (print, {"verify_token": "secret"}, "TokenVerifier"),
        (print, {"verify_token": verify, "token": "secret"}, "leave out"),
        (print, {"verify_token": verify, "auth": {}}, "AuthSettings"),
        (print, {"auth": object()}, "pass verify_token"),
    ],
)
def test_a_wrong_setting_is_refused(target, settings, advice):
    with pytest.raises(DefinitionError, match=advice):
        asgi_app(target, **settings)


async def test_a_verifier_needs_http():
    with pytest.raises(DefinitionError, match="port="):
        await serve(Toolkit(), verify_token=verify)
