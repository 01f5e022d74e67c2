"""The commands and their options."""

import argparse
import functools
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from .._dialects import DIALECTS
from .._errors import DefinitionError, SkillError
from .._stdout import private_output
from . import commands
from .bundling import bundle
from .chat import add_options as add_chat_options
from .chat import chat
from .checking import add_options as add_check_options
from .checking import check, diff
from .inbox import add_options as add_inbox_options
from .inbox import inbox
from .serving import add_options as add_serve_options
from .serving import serve
from .targets import UsageError
from .terminal import without_passwords
from .ticket_options import add_options as add_ticket_options
from .worker import add_options as add_worker_options
from .worker import worker

_TARGET = "package.module:attr or file.py:attr; :attr may be left out if there is one toolkit"


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0 for success, 1 for a failed call or check, 2 for wrong usage."""
    options = _parser().parse_args(argv)
    try:
        with private_output() as output:
            options.stdout = output
            return int(options.run(options, functools.partial(print, file=output, flush=True)))
    except (UsageError, DefinitionError, SkillError) as error:
        print(f"tool4py: {error}", file=sys.stderr)
        return 1 if isinstance(error, SkillError) else 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # The message quotes a misplaced argument, which may be a store's URL.
        super().error(without_passwords(message))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="tool4py", description="Typed tools for language models.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_common(parser)

    def command(name: str, run: Callable[..., int], *targets: str) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(name, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        for target in targets or ["target"]:
            saved = "; or a file of saved `schema` output" if targets else ""
            sub.add_argument(target, metavar=target.upper(), help=_TARGET + saved)
        _add_common(sub, default=argparse.SUPPRESS)
        return sub

    command("list", commands.list_tools)
    sub = command("schema", commands.schema)
    sub.add_argument("--dialect", default="mcp", choices=DIALECTS)
    sub.add_argument("--strict", action="store_true", help="strict where the provider can be")
    for sub in (command("validate", commands.validate), command("call", commands.call)):
        sub.add_argument("name", metavar="NAME", help="the tool")
        sub.add_argument(
            "arguments", metavar="JSON", nargs="?", default="{}", help="text, @file, or - for stdin"
        )
    sub.add_argument("--approve", action="store_true", help="run it even if it needs approval")
    add_check_options(command("check", check))
    command("diff", diff, "old", "new")
    sub = command("bundle", bundle)
    sub.add_argument("-o", "--output", metavar="DIR", required=True, help="where to put it")
    sub.add_argument("--zip", action="store_true", help="write a zip file")
    add_serve_options(command("serve", serve))
    add_chat_options(command("chat", chat))
    add_worker_options(command("worker", worker))
    add_inbox_options(command("inbox", inbox))
    summary = "List, settle and prune the calls that wait for somebody."
    add_ticket_options(
        subparsers.add_parser("tickets", help=summary, description=summary), _add_common
    )
    return parser


def _add_common(parser: argparse.ArgumentParser, default: object = None) -> None:
    parser.add_argument("--json", action="store_true", default=default, help="output for programs")
    parser.add_argument(
        "--backend", choices=["trio", "asyncio"], default=default, help="the tools' event loop"
    )
