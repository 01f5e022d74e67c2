"""The commands that look at a toolkit or make one call. Their docstrings are their help."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import attrs

from .._arguments.decoding import read_arguments
from .._errors import InvalidArguments, Problem, ToolError
from .._params.dumping import dump
from .._params.fields import ABSENT
from .._tool.content import Text
from .._tool.results import ToolCall, ToolResult
from .._toolkit.hooks import Hook
from .._toolkit.progress import Progress
from .._toolkit.toolkit import Toolkit
from .targets import load_toolkit, read_json_argument

Say = Callable[[str], None]


def list_tools(options: Namespace, say: Say) -> int:
    """List the tools."""
    tools = [entry.definition for entry in toolkit_for(options)._state.listed_entries()]
    if options.json:
        say(as_json([{"name": tool.name, "description": tool.description} for tool in tools]))
        return 0
    width = max((len(tool.name) for tool in tools), default=0)
    for tool in tools:
        summary = " ".join(tool.description.partition("\n\n")[0].split())
        say(f"{tool.name:{width}}  {summary}".rstrip())
    return 0


def schema(options: Namespace, say: Say) -> int:
    """Print the tools' schemas as JSON."""
    say(as_json(toolkit_for(options).schemas(options.dialect, strict=options.strict)))
    return 0


def validate(options: Namespace, say: Say) -> int:
    """Check a call's arguments, without running the tool."""
    toolkit = toolkit_for(options)
    limit = toolkit._state.options.max_arguments
    arguments = read_json_argument(options.arguments, limit)
    problems = []
    try:
        entry = toolkit._state.find_exact(options.name)
        if entry is None:
            raise toolkit._state.unavailable(options.name)
        absent = {need.name: ABSENT for need in entry.hidden.dependencies}
        hidden = {**entry.hidden.presets, **absent}
        read_arguments(entry.definition.contract, arguments, hidden, None, limit)
    except InvalidArguments as error:
        problems = error.problems
    except ToolError as error:
        problems = [Problem("", error.message.rstrip("."), error.suggestion)]
    if options.json:
        say(as_json({"valid": not problems, "problems": problems}))
    else:
        say("\n".join(map(str, problems)) or "valid")
    return 1 if problems else 0


def call(options: Namespace, say: Say) -> int:
    """Run a tool."""
    toolkit = toolkit_for(options, to_run=True)
    arguments = read_json_argument(options.arguments, toolkit._state.options.max_arguments)
    blocking = toolkit.fork(hooks=[ShowProgress()]).sync
    result = blocking.call(options.name, arguments)
    if options.approve and result.suspension and result.suspension.kind == "approval":
        result = blocking.approve(result.suspension.ticket, by="tool4py call")
    say_result(result, options, say)
    if result.suspension and not options.json:
        say(f"ticket: {result.suspension.ticket}")
        if result.suspension.kind == "approval":
            say("To run it now, call again with --approve.")
    return 0 if result.ok else 1


def say_result(result: ToolResult, options: Namespace, say: Say) -> None:
    if options.json:
        say(as_json(_for_programs(result)))
        return
    say(_for_people(result))
    for repair in result.repairs:
        print(f"repaired: {repair}", file=sys.stderr)


class ShowProgress(Hook):
    def on_progress(self, call: ToolCall, progress: Progress) -> None:
        print(progress_line(call, progress), file=sys.stderr)


def progress_line(call: ToolCall, progress: Progress) -> str:
    count = "/".join(f"{n:g}" for n in (progress.done, progress.total) if n is not None)
    line = f"{call.name}: {progress.message}"
    return f"{line} ({count})" if count else line


def toolkit_for(options: Namespace, to_run: bool = False) -> Toolkit:
    toolkit = load_toolkit(options.target, to_run=to_run)
    if options.backend:
        toolkit._state.options = attrs.evolve(toolkit._state.options, backend=options.backend)
    return toolkit


def _for_people(result: ToolResult) -> str:
    return "\n".join(
        block.text if isinstance(block, Text) else f"[{block.media_type}, {len(block.data)} bytes]"
        for block in result.content
    )


def _for_programs(result: ToolResult) -> dict[str, Any]:
    return {
        "status": result.status,
        "ok": result.ok,
        "text": result.text,
        "data": result.data,
        "content": [{"type": type(b).__name__.lower(), **dump(b)} for b in result.content],
        "error": result.error,
        "repairs": result.repairs,
        "suspension": result.suspension,
    }


def as_json(value: object) -> str:
    return json.dumps(dump(value), indent=2, ensure_ascii=False)
