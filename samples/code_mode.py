"""Close the stale ones among 60 issues, call by call and with a script, and count the tokens.

The tracker is a stand-in whose issues have some of Gitea's fields, and the model's turns are
written out. It needs the ``code-mode`` extra.
"""

import json
import math
from collections.abc import Callable
from typing import Literal, TypedDict

from tool4py import ToolCall, Toolkit, ToolResult, tool
from tool4py.code_mode import RunCode

SCRIPT = """\
import asyncio
issues = await list_issues(page=1) + await list_issues(page=2)
stale = [i["number"] for i in issues if "stale" in i["labels"] and i["comments"] == 0]
await asyncio.gather(*[close_issue(number=n) for n in stale])
stale
"""


class User(TypedDict):
    id: int
    login: str
    email: str
    avatar_url: str


class Issue(TypedDict):
    number: int
    html_url: str
    title: str
    body: str
    user: User
    labels: list[str]
    state: Literal["open", "closed"]
    comments: int
    created_at: str
    updated_at: str


class Tracker:
    def __init__(self) -> None:
        site = "https://git.example.com"
        ana = User(id=1, login="ana", email="ana@example.com", avatar_url=f"{site}/avatars/1")
        self.issues = [
            Issue(
                number=n,
                html_url=f"{site}/acme/shop/issues/{n}",
                title=f"The checkout fails for basket {n}",
                body="Add two items, choose express delivery and pay. The page stays blank.",
                user=ana,
                labels=["bug", "stale"] if n % 6 == 0 else ["bug"],
                state="open",
                comments=n % 4,
                created_at="2030-01-05T09:30:00Z",
                updated_at="2030-02-11T16:45:00Z",
            )
            for n in range(1, 61)
        ]

    @tool(read_only=True)
    def list_issues(self, page: int = 1) -> list[Issue]:
        """List the repository's 60 issues, 30 to a page."""
        return self.issues[(page - 1) * 30 : page * 30]

    @tool(requires_approval=True)
    def close_issue(self, number: int) -> Issue:
        """Close an issue."""
        self.issues[number - 1]["state"] = "closed"
        return self.issues[number - 1]


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text) / 4)


def settle(toolkit: Toolkit, result: ToolResult) -> ToolResult:
    """Approve whatever waits, as a person would in the inbox."""
    for waiting in toolkit.sync.pending():
        if waiting.kind == "approval":
            toolkit.sync.approve(waiting.ticket, by="bo")
    return toolkit.sync.result(result.suspension.ticket) if result.suspension else result


def play(
    name: str, more: list[RunCode], turns: list[list[ToolCall]], count: Callable[[str], int]
) -> None:
    tracker = Tracker()
    toolkit, tokens = Toolkit([tracker, *more]), 0
    for calls in turns:
        for result in toolkit.sync.call_many(calls):
            tokens += count(json.dumps(result.call.arguments)) + count(settle(toolkit, result).text)
    listed = count(json.dumps(toolkit.schemas("anthropic"), separators=(",", ":")))
    closed = [issue["number"] for issue in tracker.issues if issue["state"] == "closed"]
    print(f"{name}: closed {closed}")
    print(
        f"  rounds {len(turns)}, arguments and results {tokens:,} tokens, tools {listed:,} tokens"
    )


def main(count: Callable[[str], int] = estimate_tokens) -> None:
    pages = [[ToolCall("list_issues", {"page": page})] for page in (1, 2)]
    closing = [ToolCall("close_issue", {"number": n}) for n in (12, 24, 36, 48, 60)]
    play("Call by call", [], [*pages, closing], count)
    play("With a script", [RunCode()], [[ToolCall("run_code", {"code": SCRIPT})]], count)


if __name__ == "__main__":
    main()
