"""The commands and their options."""

import argparse
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .. import __version__
from .._dialects import DIALECTS
from .._errors import DefinitionError, SkillError
from .._stdout import private_output
from . import commands, target_options
from .bundling import bundle
from .chat import add_options as add_chat_options
from .chat import chat
from .checking import add_options as add_check_options
from .checking import check, diff
from .errors import TargetFailed, UsageError
from .inbox import add_options as add_inbox_options
from .inbox import inbox
from .serving import add_options as add_serve_options
from .serving import serve
from .terminal import say, unless_closed, without_passwords, write
from .ticket_options import add_options as add_ticket_options
from .worker import add_options as add_worker_options
from .worker import worker

_PYTHON = "package.module[:attr] or file.py[:attr], with a toolkit, a skill or tools"
_TARGET = f"{_PYTHON}; a skill's folder; an OpenAPI document; or an MCP server's URL"
_TAKE_ANY_TARGET = ("list", "schema", "validate", "call", "check", "diff", "serve", "chat")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0 for success, 1 for a failed call or check, 2 for wrong usage."""
    options = _parser().parse_args(argv)
    try:
        return _run(options)
    except (UsageError, DefinitionError, SkillError, TargetFailed) as error:
        say(f"tool4py: {error}")
        return 1 if isinstance(error, SkillError | TargetFailed) else 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # A conversation ends when its reader goes. Any other command was cut short.
        return 0 if options.command in ("chat", "serve") else 1
    finally:
        # If Python's own last flush failed, it would replace the exit code with 120.
        with unless_closed(sys.stderr):
            sys.stderr.flush()


def _run(options: argparse.Namespace) -> int:
    for_targets = target_options.read_options(options)
    with private_output() as output, target_options.using(for_targets):
        options.stdout = output
        if options.command == "chat":
            return chat(options, functools.partial(print, file=output, flush=True))
        return int(options.run(options, functools.partial(write, output)))


class _Parser(argparse.ArgumentParser):
    intermixed = False
    """Whether an operand that may be left out can follow an option."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if not self.intermixed or "--" in args:
            return super().parse_known_args(args, namespace)
        self.intermixed = False  # The intermixed parse calls this method.
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self.intermixed = True

    def error(self, message: str) -> NoReturn:
        # The message quotes a misplaced argument, which may be a store's URL.
        super().error(without_passwords(message))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="tool4py", description="Typed tools for language models.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    _add_common(parser)
    parser.add_argument("--version", action="version", version=f"tool4py {__version__}")

    def command(name: str, run: Callable[..., int], *targets: str) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(name, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        sub.intermixed = name in ("schema", "validate", "call")
        kinds = _TARGET if name in _TAKE_ANY_TARGET else _PYTHON
        for target in targets or ["target"]:
            saved = "; or a file of saved `schema` output" if targets else ""
            sub.add_argument(target, metavar=target.upper(), help=kinds + saved)
        _add_common(sub, default=argparse.SUPPRESS)
        return sub

    command("list", commands.list_tools)
    sub = command("schema", commands.schema)
    sub.add_argument("name", metavar="NAME", nargs="?", help="one tool; by default, all")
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
    for name in _TAKE_ANY_TARGET:
        target_options.add_options(subparsers.choices[name], name)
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
