"""The command line of a bundle's ``scripts/call.py``."""

import argparse
import functools
import hashlib
import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from .._bundle.default_store import store_for
from .._bundle.environment import read_presets
from .._errors import DefinitionError, SkillError, TicketError
from .._skills.bundled_tools import load_tools
from .._skills.manifest import MANIFEST, RUNTIME, SOURCE, Manifest, damaged_manifest, read_manifest
from .._stdout import private_output
from .._tool.results import Suspension
from .._tool.tool import Tool
from .._toolkit.internals import options_of
from .._toolkit.toolkit import Toolkit
from ..extend import find_tool
from .commands import Echo, PrintProgress, as_json, print_result
from .targets import UsageError, read_json_argument


def run(folder: Path) -> int:
    """Do what the command line asks of the bundle in `folder`, and return the exit code."""
    options = _parser().parse_intermixed_args()
    try:
        with private_output() as output:
            echo = functools.partial(print, file=output, flush=True)
            return _run(folder, options, echo)
    except (UsageError, DefinitionError, SkillError, TicketError, OSError) as error:
        print(f"call.py: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError | TicketError) else 1
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Run a tool of this skill.", allow_abbrev=False)
    parser.add_argument("name", metavar="NAME", nargs="?", help="the tool")
    parser.add_argument("arguments", metavar="JSON", nargs="?", help="text, @file, or - for stdin")
    parser.add_argument("--json", action="store_true", help="output for programs")
    parser.add_argument("--backend", choices=["trio", "asyncio"], help="the tools' event loop")
    tickets = parser.add_mutually_exclusive_group()
    tickets.add_argument("--pending", action="store_true", help="list the calls that wait")
    tickets.add_argument("--approve", metavar="TICKET", help="run a call that waits for approval")
    tickets.add_argument("--deny", metavar="TICKET", help="end a call that waits")
    tickets.add_argument("--resume", nargs=2, metavar=("TICKET", "TEXT"), help="give its result")
    return parser


def _run(folder: Path, options: Namespace, echo: Echo) -> int:
    about_tickets = options.pending or options.approve or options.deny or options.resume
    manifest = read_manifest(folder)
    if manifest is None:
        raise SkillError(f"{folder / MANIFEST} is missing; copy the whole bundle")
    toolkit, missing = _bundled_toolkit(folder, manifest, options.backend)
    if bool(about_tickets) == bool(options.name):
        raise UsageError(f"give either NAME JSON or a ticket; the tools are {', '.join(missing)}")
    if options.pending:
        waiting = toolkit.sync.pending()
        lines = [f"{s.ticket}  {s.kind}  {s.call.name} {as_json(s.data)}" for s in waiting]
        echo(as_json(waiting) if options.json else "\n".join(lines) or "nothing waits")
        return 0
    name = options.name
    if options.approve:
        names = {each.ticket: each.call.name for each in toolkit.sync.pending()}
        name = names.get(options.approve, "")
    if (tool := find_tool(toolkit, name)) and (unset := missing[tool.name]):
        raise UsageError(f"{tool.name} needs {', '.join(unset)} in the environment")
    if options.approve:
        result = toolkit.sync.approve(options.approve, by="call.py")
    elif options.deny:
        result = toolkit.sync.deny(options.deny, by="call.py")
    elif options.resume:
        result = toolkit.sync.resume(*options.resume)
    else:
        limit = options_of(toolkit).max_arguments
        result = toolkit.sync.call(name, read_json_argument(options.arguments or "{}", limit))
    print_result(result, options, echo)
    if result.suspension and not options.json:
        # Under `uv run`, plain `python` is another one, which lacks the dependencies.
        echo(_next_step(result.suspension, "python" if manifest.version == 1 else sys.executable))
    return 0 if result.ok else 1


def _next_step(waiting: Suspension, python: str) -> str:
    script = shlex.join([python, sys.argv[0]])
    step = f"Once the user agrees: {script} --approve {waiting.ticket}"
    if waiting.kind != "approval":
        step = f"To give its result: {script} --resume {waiting.ticket} TEXT"
    return f"{waiting.call.name} {as_json(waiting.data)}\nticket: {waiting.ticket}\n{step}"


def _bundled_toolkit(
    folder: Path, manifest: Manifest, backend: str | None
) -> tuple[Toolkit, dict[str, list[str]]]:
    """The bundle's toolkit, and for each tool the variables that it still needs."""
    # A ticket is good only for this copy of this code, so what was approved is what runs.
    code = [folder / MANIFEST, *sorted((folder / SOURCE).rglob("*.py"))]
    code += [folder / RUNTIME] * (manifest.version > 1)
    scope = hashlib.sha256(b"\0".join([bytes(folder), *map(Path.read_bytes, code)])).hexdigest()
    try:
        Toolkit(**manifest.options)
    except (TypeError, DefinitionError) as error:
        raise damaged_manifest(folder, f"its options are wrong: {error}") from None
    settings: dict[str, Any] = {**manifest.options, **({"backend": backend} if backend else {})}
    toolkit = Toolkit(hooks=[PrintProgress()], store=store_for(manifest), scope=scope, **settings)
    missing = {}
    for tool, metadata in zip(_tools(folder, manifest), manifest.tools, strict=True):
        presets, missing[tool.name] = read_presets(tool, manifest.skill, metadata.environment)
        toolkit.add(tool, presets=presets)
    return toolkit, missing


def _tools(folder: Path, manifest: Manifest) -> list[Tool[Any]]:
    try:
        return load_tools(folder, isolated=manifest.version == 1)
    except SkillError as error:
        cause = error.__cause__
        if isinstance(cause, KeyError) and (name := str(*cause.args[:1])) in manifest.variables:
            raise UsageError(f"this skill needs {name} in the environment") from None
        if isinstance(cause, ModuleNotFoundError) and manifest.version > 1:
            # The script says how to install all that the bundle needs.
            raise ModuleNotFoundError(f"No module named {cause.name!r}", name=cause.name) from None
        raise
