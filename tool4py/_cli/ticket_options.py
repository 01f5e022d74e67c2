"""The options of `tickets`. What carries them out is imported only when it is needed."""

import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable

from .._store.queue import STATES
from .commands import Echo

_TARGET = "a toolkit as in the other commands, or a function that gives the toolkit of a scope"
_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


def add_options(
    parser: ArgumentParser, add_common: Callable[[ArgumentParser, object], None]
) -> None:
    parser.set_defaults(run=_run)
    subparsers = parser.add_subparsers(required=True, metavar="SUBCOMMAND", dest="subcommand")

    def subcommand(name: str, summary: str) -> ArgumentParser:
        sub = subparsers.add_parser(name, help=summary, description=summary)
        store = "" if name == "approve" else "; or a store's path or postgresql:// URL"
        sub.add_argument("target", metavar="TARGET", help=_TARGET + store)
        if name in ("show", "approve", "deny", "resume"):
            sub.add_argument("ticket", metavar="TICKET")
        if name in ("approve", "deny", "resume"):
            sub.add_argument("--by", metavar="NAME", help="who decides; by default, the OS user")
        sub.add_argument("--store", help="a path or a URL, in place of the target's own store")
        add_common(sub, SUPPRESS)
        return sub

    sub = subcommand("list", "List the tickets that wait for somebody, the oldest first.")
    sub.add_argument(
        "--state",
        action="append",
        choices=[*STATES, "all"],
        help="may be repeated; by default, waiting and outcome_unknown",
    )
    sub.add_argument("--scope-prefix", metavar="SCOPE", help="only in this scope, or under it")
    sub.add_argument("--tool", metavar="NAME", help="only calls to this tool")
    sub.add_argument("--search", metavar="TEXT", default="", help="only tickets with this text")
    sub.add_argument("--limit", metavar="N", type=_count, default=100, help="by default, 100")
    sub.add_argument("--after", metavar="TICKET", help="the last ticket of the page before")
    subcommand("show", "Print one ticket in full, with its history.")
    sub = subcommand("approve", "Run a call that waits for approval.")
    sub.add_argument(
        "--arguments", metavar="JSON", help="all of the arguments to run instead: text, @file or -"
    )
    sub = subcommand("deny", "End a waiting call without running it.")
    sub.add_argument("--reason", metavar="TEXT", default="", help="why, for the model to read")
    sub = subcommand("resume", "Give a waiting call its result.")
    result = sub.add_mutually_exclusive_group(required=True)
    result.add_argument("--text", help="the result as text")
    result.add_argument("--data", metavar="JSON", help="the result as JSON: text, @file or -")
    result.add_argument("--error", metavar="TEXT", help="why the call failed")
    sub = subcommand("prune", "Delete old settled calls, in every scope. Their keys can run again.")
    sub.add_argument(
        "--older-than", metavar="AGE", type=_age, required=True, help="such as 12h, 30d or 8w"
    )
    subcommand("migrate", "Upgrade the store to the newest format, which tool4py 0.1 cannot use.")


def _run(options: Namespace, echo: Echo) -> int:
    from .tickets import run

    return run(options, echo)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


def _age(text: str) -> float:
    """The seconds in an age. A bare number is refused, since 30 may mean days."""
    if found := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([a-z]+)", text):
        for unit, seconds in _UNITS.items():
            if unit.startswith(found[2]):
                return float(found[1]) * seconds
    raise ArgumentTypeError("give a number and a unit (s, m, h, d or w), such as 30d")
