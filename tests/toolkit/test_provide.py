"""Objects that are opened for each try of a call, and reading the context."""

import contextlib
import sqlite3
import threading
from typing import Annotated

import anyio
import attrs
import pytest

from tool4py import (
    DefinitionError,
    Hook,
    SchemaTool,
    ToolCall,
    ToolError,
    Toolkit,
    from_context,
    injected,
    param,
    provide,
    tool,
)

pytestmark = pytest.mark.anyio


class User(str):
    pass


class Session:
    ended = None
    user = None


class Database:
    """Makes sessions in each way, and notes how each ended."""

    def __init__(self, commit_error=None):
        self.sessions, self.commit_error = [], commit_error

    def generator(self):
        self.sessions.append(session := Session())
        try:
            yield session
        except BaseException as error:
            session.ended = type(error).__name__
            raise
        session.ended = "committed"
        if self.commit_error:
            raise self.commit_error

    def manager(self):
        return contextlib.contextmanager(self.generator)()

    async def async_generator(self):
        with self.manager() as session:
            try:
                yield session
            finally:
                await anyio.sleep(0)
                session.user = "awaited while closing"

    def async_manager(self):
        return contextlib.asynccontextmanager(self.async_generator)()

    async def awaited_manager(self):
        return self.async_manager()


WAYS = ["generator", "manager", "async_generator", "async_manager", "awaited_manager"]


def work(how, session):
    assert from_context(Session) is session and session.ended is None
    if how == "fail":
        raise ToolError("No.", code="no")
    return "Done."


@tool
def blocking(how: str = "", session: Session = injected()) -> str:
    return work(how, session)


@tool
async def waiting(how: str = "", session: Session = injected()) -> str:
    await anyio.sleep(3600 if how == "hang" else 0)
    return work(how, session)


def toolkit_on(factory, **options):
    return Toolkit([blocking, waiting], context=[provide(Session, factory)], **options)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ["blocking", "waiting"])
async def test_each_call_has_its_own_object_which_sees_how_the_tool_ended(way, name):
    database = Database()
    calls = [ToolCall(name, {"how": how}) for how in ["", "fail"] * 5]
    results = await toolkit_on(getattr(database, way)).call_many([*calls, ToolCall(name, "[")])
    assert [result.text for result in results[:-1]] == ["Done.", "Error (no): No."] * 5
    assert sorted(s.ended for s in database.sessions) == ["ToolError"] * 5 + ["committed"] * 5


async def test_a_timeout_does_not_cut_the_closing_short():
    database = Database()
    result = await toolkit_on(database.async_generator, timeout=0.01).call(
        "waiting", {"how": "hang"}
    )
    [session] = database.sessions
    assert (result.error.code, session.user) == ("timeout", "awaited while closing")
    assert session.ended.startswith("Cancelled")


@pytest.mark.parametrize("way", ["generator", "async_generator"])
async def test_an_abandoned_thread_keeps_its_object_until_it_ends(way):
    database, started, go_on = Database(), threading.Event(), threading.Event()

    @tool
    def slow(session: Session = injected()) -> None:
        started.set()
        go_on.wait()

    toolkit = Toolkit([slow], context=[provide(Session, getattr(database, way))])
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(toolkit.call, "slow")
        await anyio.to_thread.run_sync(started.wait)
        tasks.cancel_scope.cancel()
    [session] = database.sessions
    assert session.ended is None
    go_on.set()
    while session.ended is None:
        await anyio.sleep(0.001)
    assert session.ended == "committed"


async def test_a_plain_factory_runs_on_the_tools_thread():
    @tool
    def one(db: sqlite3.Connection = injected()) -> int:
        return db.execute("SELECT 1").fetchone()[0]

    entry = provide(sqlite3.Connection, lambda: contextlib.closing(sqlite3.connect(":memory:")))
    assert (await Toolkit([one]).call("one", context=[entry])).data == 1


@pytest.mark.parametrize("way", ["generator", "async_generator"])
@pytest.mark.parametrize("name", ["blocking", "waiting"])
async def test_a_failure_to_close_fails_the_call(way, name, caplog):
    toolkit = toolkit_on(getattr(Database(OSError("disk full")), way))
    first, second = [await toolkit.call(name, key="k") for _ in range(2)]
    assert (first.error.code, second.error.code) == ("internal_error", "outcome_unknown")
    assert "may have happened" in first.text and "disk full" in caplog.text


async def test_an_object_cannot_swallow_the_tools_exception():
    def forgiving():
        with contextlib.suppress(Exception):
            yield Session()

    assert (await toolkit_on(forgiving).call("waiting", {"how": "fail"})).error.code == "no"


@pytest.mark.parametrize("wrong", [lambda: 1 / 0, lambda: None])
async def test_a_failure_to_open_uses_up_no_approval(wrong):
    @tool(requires_approval=True)
    def refund(session: Session = injected()) -> None: ...

    toolkit = Toolkit([refund], context=[provide(Session, wrong)])
    ticket = (await toolkit.call("refund")).suspension.ticket
    assert "did not run" in (await toolkit.approve(ticket)).text
    assert (await toolkit.approve(ticket, context=[provide(Session, Session)])).ok


async def test_each_try_has_a_new_one():
    database = Database()

    @tool(read_only=True, retries=1)
    async def read(session: Session = injected()) -> None:
        if len(database.sessions) == 1:
            raise ToolError("Busy.", retryable=True)

    assert (await Toolkit([read], context=[provide(Session, database.generator)]).call("read")).ok
    assert [session.ended for session in database.sessions] == ["ToolError", "committed"]


async def test_a_hook_cannot_use_it_but_may_edit_the_other_fields():
    class Early(Hook):
        def before_call(self, call, params):
            with pytest.raises(DefinitionError, match="provide"):
                _ = params.session.ended
            with pytest.raises(LookupError, match="provide"):
                from_context(Session)
            return attrs.evolve(params, how="")

    assert (await toolkit_on(Session, hooks=[Early()]).call("waiting", {"how": "fail"})).ok


async def test_the_context_can_be_read_at_every_stage():
    seen = []

    def note(*_):
        seen.append(from_context(User))

    class Watch(Hook):
        around_call = before_call = after_call = note

    def session():
        note()
        return Session()

    @tool(requires_approval=True)
    def act(n: Annotated[int, param(validator=note)], session: Session = injected()) -> None: ...

    tools = [act, SchemaTool("raw", "", {}, note)]
    fork = Toolkit(tools, hooks=[Watch()], context=[User("root"), provide(Session, session)])
    fork = fork.fork([User("ana")])
    assert (await fork.approve((await fork.call("act", {"n": 1})).suspension.ticket)).ok
    await fork.deny((await fork.call("act", {"n": 1})).suspension.ticket)
    assert (await fork.preview("act", {"n": 1})).error is None
    assert set(seen) == {"ana"}
    seen.clear()
    await fork.call_many([ToolCall("raw"), ToolCall("absent")], context=[User("bo")])
    assert seen == ["bo"] * 6
    with pytest.raises(LookupError, match="no call"):
        from_context(User)


async def test_another_toolkits_call_does_not_see_it():
    inner = Toolkit([SchemaTool("inner", "", {}, lambda _: from_context(User))])
    outer = Toolkit(
        [SchemaTool("outer", "", {}, lambda _: inner.call("inner"))], context=[User("a")]
    )
    assert isinstance((await outer.call("outer")).exception, LookupError)
