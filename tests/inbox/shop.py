"""A small application for the inbox's tests, and a client that fills in forms as a browser does."""

import re
from typing import Annotated, Literal

import attrs
import httpx2
from bs4 import BeautifulSoup

from tool4py import Suspend, TicketQueue, Toolkit, ToolParam, param, tool
from tool4py.inbox import Approver, asgi_app

HOSTILE = '<script>document.title="x"</script><img src=x> https://evil.test \u202etxt.exe\u200b\0'
LONG = "".join(f"Line {n:05} of a long letter, {'x' * 20}\n" for n in range(2100)) + "THE END"


class Address(ToolParam):
    city: str = param("The town, as on an envelope.")
    floor: int | None = None


class Shop:
    """Its tools note what they were run with in `ran`."""

    def __init__(self, **options):
        self.ran = []
        self.toolkit = Toolkit([self], **options)
        self.queue = TicketQueue(self.toolkit)

    @tool(requires_approval=True)
    def refund(
        self,
        order: Annotated[str, "The order's number."],
        cents: int = param("How much to pay back.", ge=1),
        speed: Literal["standard", "express"] = "standard",
        notify: bool = True,
        note: str | None = None,
        address: Address | None = None,
    ) -> str:
        """Pay a customer back."""
        where = address and attrs.asdict(address)
        self.ran.append(
            {"order": order, "cents": cents, "speed": speed}
            | {"notify": notify, "note": note, "address": where}
        )
        return f"Refunded {cents}."

    @tool
    def ask(self, kind: str, question: str) -> str:
        raise Suspend(kind, {"question": question})

    async def request(self, scope="acme/ana", **arguments):
        arguments = {"order": "A-1", "cents": 500, **arguments}
        return await waiting(self.toolkit, "refund", arguments, scope)


async def waiting(toolkit, name, arguments, scope="acme/ana"):
    result = await toolkit.fork(scope=scope).call(name, arguments)
    assert result.suspension, result.text
    return result.suspension.ticket


def approver(request):
    name = request.headers.get("x-user", "bo")
    return None if name == "nobody" else Approver(name, "acme")


def inbox(toolkit, toolkit_for=None):
    return asgi_app(TicketQueue(toolkit), toolkit_for=toolkit_for or toolkit, approver=approver)


class Page:
    def __init__(self, client, response):
        self.client = client
        self.response = response
        self.status = response.status_code
        self.soup = BeautifulSoup(response.text, "html.parser")
        self.text = self.soup.main.get_text(" ", strip=True) if self.soup.main else ""

    def fields(self, action):
        fields = {}
        for control in self._form(action).select("input[name], textarea[name], select[name]"):
            if control.name == "select":
                value = (control.select_one("[selected]") or control.option)["value"]
            elif control.name == "textarea":
                value = control.get_text().removeprefix("\n")
            elif control.get("type") == "checkbox" and not control.has_attr("checked"):
                continue
            else:
                value = control["value"]
            fields[control["name"]] = re.sub(r"\r\n?|\n", "\r\n", value)
        return fields

    async def submit(self, action, changes=None, **options):
        url = self.response.url.join(self._form(action)["action"])
        data = self.fields(action) | (changes or {})
        return Page(self.client, await self.client.post(url, data=data, **options))

    async def follow(self, text):
        link = next(a for a in self.soup("a") if a.get_text(strip=True).startswith(text))
        return Page(self.client, await self.client.get(self.response.url.join(link["href"])))

    def has_form(self, action):
        return self._form(action) is not None

    def errors(self, name):
        control = self.soup.find(attrs={"name": name})
        assert control["aria-invalid"] == "true"
        return self.soup.find(id=control["aria-describedby"].split()[-1]).get_text()

    def _form(self, action):
        return self.soup.select_one(f'form[action$="/{action}"]')


class Client(httpx2.AsyncClient):
    def __init__(self, app, user="bo", base_url="http://shop.test"):
        super().__init__(
            transport=httpx2.ASGITransport(app),
            base_url=base_url,
            headers={"x-user": user},
            follow_redirects=True,
        )

    async def open(self, path="/", **query):
        return Page(self, await self.get(path, params=query))

    async def ticket(self, ticket):
        return await self.open(f"/tickets/{ticket}")

    async def edit(self, ticket):
        return await self.open(f"/tickets/{ticket}/edit")
