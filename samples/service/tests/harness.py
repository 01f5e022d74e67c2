"""The service under a real uvicorn on loopback, its clients, and sessions that can be watched."""

import asyncio
import contextlib
import json
import re
import socket

import anyio
import httpx2
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine

from samples.service.app import create_app
from samples.service.demo_auth import DemoAuth
from samples.service.desk import Desk
from samples.service.stand_in_model import StandInModel
from samples.service.users import USERS, User
from tool4py import TicketQueue, from_context

ANA, BO, CY, DEE = "acme/ana", "acme/bo", "globex/cy", "globex/dee"
# The official client's name for each revision of MCP.
MODES = {"2025-11-25": "legacy", "2026-07-28": "2026-07-28"}


class Watch:
    """Records the sessions that tools are given, and holds their queries while a gate is shut.

    It also counts the turns of chat that have been saved.
    """

    def __init__(self):
        self.opened, self.closed, self.held, self.saves = [], [], 0, 0
        self.before_query, self.after_query = asyncio.Event(), asyncio.Event()
        self.before_query.set()
        self.after_query.set()
        self.changed = asyncio.Event()

    async def until(self, condition):
        with anyio.fail_after(30):
            while not condition():
                self.changed.clear()
                await self.changed.wait()

    async def hold(self, gate):
        if not gate.is_set():
            self.held += 1
            self.changed.set()
            await gate.wait()


class WatchedSession(AsyncSession):
    def __init__(self, *, watch, **options):
        super().__init__(**options)
        try:
            from_context(User)
        except LookupError:
            self.for_tool = False
        else:
            self.for_tool = True
            watch.opened.append(self)
        self.watch, self.saving = watch, False

    async def scalar(self, statement):
        if not self.for_tool:
            self.saving = statement.is_update
            return await super().scalar(statement)
        await self.watch.hold(self.watch.before_query)
        result = await super().scalar(statement)
        await self.watch.hold(self.watch.after_query)
        return result

    async def close(self):
        await super().close()
        if self.for_tool:
            self.watch.closed.append(self)
        self.watch.saves += self.saving
        self.watch.changed.set()


class Server(uvicorn.Server):
    def capture_signals(self):
        return contextlib.nullcontext()


class Service:
    def __init__(self, folder, database=None, store=None, timeout=30, model=None):
        self.folder, self.watch = folder, Watch()
        self.engine = create_async_engine(database or f"sqlite+aiosqlite:///{folder}/service.db")
        sessions = async_sessionmaker(self.engine, class_=WatchedSession, watch=self.watch)
        self.desk = Desk(sessions, store or folder / "tickets.db", timeout)
        self.queue = TicketQueue(self.desk.toolkit)
        self.app = create_app(self.engine, self.desk, model or StandInModel(), DemoAuth(folder))

    @contextlib.asynccontextmanager
    async def running(self):
        server = Server(uvicorn.Config(self.app, log_config=None, timeout_graceful_shutdown=5))
        # The socket listens already, so a request simply waits until the application has started.
        with socket.create_server(("127.0.0.1", 0), backlog=500) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            serving = asyncio.create_task(server.serve([listener]))
            try:
                async with self.web() as web:
                    await web.get("/login")
                yield self
            finally:
                server.should_exit = True
                await serving

    def token(self, user):
        return (self.folder / f"{user.replace('/', '-')}.token").read_text()

    def web(self, user=None):
        return httpx2.AsyncClient(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.token(user)}"} if user else {},
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=5),
            timeout=60,
            follow_redirects=True,
            trust_env=False,
            verify=False,
        )

    def mcp_over(self, web, revision, **options):
        transport = streamable_http_client(f"{self.url}/mcp", http_client=web)
        return Client(transport, mode=MODES[revision], **options)

    @contextlib.asynccontextmanager
    async def mcp(self, user, revision, **options):
        async with self.web(user) as web, self.mcp_over(web, revision, **options) as client:
            assert client.protocol_version == revision
            yield client

    @contextlib.asynccontextmanager
    async def chat(self, user):
        async with self.web(user) as web:
            yield Chat(web, f"/conversations/{(await web.post('/conversations')).json()['id']}")

    @contextlib.asynccontextmanager
    async def browser(self, user):
        async with self.web() as web:
            await web.get("/login", auth=(USERS[user].name, self.token(user)))
            yield web

    async def rows(self, table):
        async with AsyncSession(self.engine) as db:
            return list(await db.scalars(select(table)))

    async def all_closed(self, count):
        """Wait until that many sessions are closed, and the pool has every connection back."""
        watch = self.watch
        await watch.until(lambda: len(watch.closed) >= count and not self.engine.pool.checkedout())
        assert len(set(watch.opened)) == len(watch.closed) == count
        assert set(watch.opened) == set(watch.closed)


class Chat:
    def __init__(self, web, path):
        self.web, self.path = web, path

    async def say(self, text=None):
        response = (await self.web.post(self.path, json={"text": text})).raise_for_status()
        assert response.headers["content-type"].startswith("text/event-stream")
        return [json.loads(data) for data in re.findall(r"(?m)^data: (.*)", response.text)]


def line(tool, **arguments):
    """What makes the stand-in model call a tool."""
    return f"{tool} {json.dumps(arguments)}\n"


def results(events):
    return [event["result"] for event in events if event["kind"] == "result"]


def words(events):
    return "".join(event["text"] for event in events if event["kind"] == "text")


async def approval_form(browser, ticket):
    """The address and the fields of the Approve button on a ticket's page."""
    page = (await browser.get(f"/inbox/tickets/{ticket.ticket}")).raise_for_status()
    action, form = re.search(r'(?s)action="([^"]*/approve)"(.*?)</form>', page.text).groups()
    return page.url.join(action), dict(re.findall(r'name="(\w+)" value="([^"]*)"', form))
