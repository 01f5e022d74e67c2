"""The command line of a bundle's ``scripts/call.py``."""

import argparse
import contextlib
import functools
import hashlib
import os
import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from .._errors import DefinitionError, SkillError, TicketError
from .._bundle.environment import Variable, read_presets
from .._skills.manifest import MANIFEST, SOURCE, read_manifest
from .._skills.bundled_tools import load_tools
from .._stdout import private_output
from .._tool.results import Suspension
from .._toolkit.toolkit import Toolkit
from .commands import Say, ShowProgress, as_json, say_result
from .targets import UsageError, read_json_argument


def run(folder: Path) -> int:
    """Do what the command line asks of the bundle in `folder`, and give the exit code."""
    options = _parser().parse_intermixed_args()
    try:
        with private_output() as output:
            say = functools.partial(print, file=output, flush=True)
            return _run(folder, options, say)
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


def _run(folder: Path, options: Namespace, say: Say) -> int:
    settling = options.pending or options.approve or options.deny or options.resume
    toolkit, missing = _bundled_toolkit(folder, options.backend)
    if bool(settling) == bool(options.name):
        raise UsageError(f"give either NAME JSON or a ticket; the tools are {', '.join(missing)}")
    if options.pending:
        waiting = toolkit.sync.pending()
        lines = [f"{s.ticket}  {s.kind}  {s.call.name} {as_json(s.data)}" for s in waiting]
        say(as_json(waiting) if options.json else "\n".join(lines) or "nothing waits")
        return 0
    name = options.name
    if options.approve:
        names = {each.ticket: each.call.name for each in toolkit.sync.pending()}
        name = names.get(options.approve, "")
    if (entry := toolkit._state.lookup(name)) and (unset := missing[entry.definition.name]):
        raise UsageError(f"{entry.definition.name} needs {', '.join(unset)} in the environment")
    if options.approve:
        result = toolkit.sync.approve(options.approve, by="call.py")
    elif options.deny:
        result = toolkit.sync.deny(options.deny, by="call.py")
    elif options.resume:
        result = toolkit.sync.resume(*options.resume)
    else:
        limit = toolkit._state.options.max_arguments
        result = toolkit.sync.call(name, read_json_argument(options.arguments or "{}", limit))
    say_result(result, options, say)
    if result.suspension and not options.json:
        say(_advice(result.suspension))
    return 0 if result.ok else 1


def _advice(waiting: Suspension) -> str:
    script = f"python {shlex.quote(sys.argv[0])}"
    step = f"Once the user agrees: {script} --approve {waiting.ticket}"
    if waiting.kind != "approval":
        step = f"To give its result: {script} --resume {waiting.ticket} TEXT"
    return f"{waiting.call.name} {as_json(waiting.data)}\nticket: {waiting.ticket}\n{step}"


def _bundled_toolkit(folder: Path, backend: str | None) -> tuple[Toolkit, dict[str, list[str]]]:
    """The bundle's toolkit, and for each tool the variables that it still needs."""
    manifest = read_manifest(folder)
    if manifest is None:
        raise SkillError(f"{folder / MANIFEST} is missing; copy the whole bundle")
    # A ticket is good only for this copy of this code, so what was approved is what runs.
    code = [folder / MANIFEST, *sorted((folder / SOURCE).rglob("*.py"))]
    scope = hashlib.sha256(b"\0".join([bytes(folder), *map(Path.read_bytes, code)])).hexdigest()
    settings: dict[str, Any] = {**manifest["options"], **({"backend": backend} if backend else {})}
    toolkit = Toolkit(hooks=[ShowProgress()], store=_store(), scope=scope, **settings)
    missing = {}
    for tool, entry in zip(load_tools(folder), manifest["tools"], strict=True):
        variables = [Variable(**each) for each in entry["environment"]]
        presets, missing[tool.name] = read_presets(tool, manifest["skill"], variables)
        toolkit.add(tool, presets=presets)
    return toolkit, missing


def _store() -> str:
    """Outside the bundle, which may be read-only, and may be passed on."""
    if chosen := os.environ.get("TOOL4PY_STORE"):
        return chosen
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    folder = Path(state, "tool4py")
    with contextlib.suppress(OSError):  # Only a call that waits needs it, and that one will say so.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return str(folder / "bundles.db")
