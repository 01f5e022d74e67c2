"""The commands that look at a toolkit or make one call. Their docstrings are their help."""

import json
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from .._arguments.wording import did_you_mean
from .._dialects import write_tools
from .._errors import InvalidArguments, Problem, ToolError
from .._params.dumping import dump
from .._tool.content import Text
from .._tool.results import ToolCall, ToolResult
from .._toolkit.hooks import Hook
from .._toolkit.internals import aliases_of, options_of, set_backend, validate_arguments
from .._toolkit.progress import Progress
from .._toolkit.toolkit import Toolkit, state_of
from . import listing
from .errors import UsageError
from .target_toolkits import ToRun
from .targets import load_toolkit, read_json_argument
from .terminal import printable, say

Echo = Callable[..., None]
"""`print`, writing to the real standard output, to which the tools cannot write."""


def list_tools(options: Namespace, echo: Echo) -> int:
    """List the tools and their parameters."""
    tools = toolkit_for(options).describe()
    if options.json:
        keys = ("name", "description", "parameters")
        echo(as_json([{key: getattr(tool, key) for key in keys} for tool in tools]))
        return 0
    for line in (listing.in_full if options.stdout.isatty() else listing.one_line_each)(tools):
        echo(line)
    return 0


def schema(options: Namespace, echo: Echo) -> int:
    """Print the schemas of the tools, or of one, as JSON."""
    toolkit = toolkit_for(options)
    if options.name is None:
        echo(as_json(toolkit.schemas(options.dialect, strict=options.strict)))
        return 0
    if (entry := state_of(toolkit).find_exact(options.name)) is None:
        names = [tool.name for tool in toolkit.describe(all=True)]
        advice = did_you_mean(options.name, names) or f"It has {', '.join(names) or 'none'}."
        raise UsageError(printable(f"the target has no tool named {options.name!r}. {advice}"))
    aliases = aliases_of(toolkit)
    echo(as_json(write_tools([entry.definition], aliases, options.dialect, options.strict)))
    return 0


def validate(options: Namespace, echo: Echo) -> int:
    """Check a call's arguments, without running the tool."""
    toolkit = toolkit_for(options)
    arguments = read_json_argument(options.arguments, options_of(toolkit).max_arguments)
    problems = []
    try:
        validate_arguments(toolkit, options.name, arguments)
    except InvalidArguments as error:
        problems = error.problems
    except ToolError as error:
        problems = [Problem("", error.message.rstrip("."), error.suggestion)]
    if options.json:
        echo(as_json({"valid": not problems, "problems": problems}))
    else:
        echo("\n".join(map(str, problems)) or "valid")
    return 1 if problems else 0


def call(options: Namespace, echo: Echo) -> int:
    """Run a tool."""
    toolkit = toolkit_for(options, to_run=options.name or True)
    arguments = read_json_argument(options.arguments, options_of(toolkit).max_arguments)
    blocking = toolkit.fork(hooks=[PrintProgress()]).sync
    result = blocking.call(options.name, arguments)
    if options.approve and result.suspension and result.suspension.kind == "approval":
        result = blocking.approve(result.suspension.ticket, by="tool4py call")
    print_result(result, options, echo)
    if result.suspension and not options.json:
        echo(f"ticket: {result.suspension.ticket}")
        if result.suspension.kind == "approval":
            echo("To run it now, call again with --approve.")
    return 0 if result.ok else 1


def print_result(result: ToolResult, options: Namespace, echo: Echo) -> None:
    if options.json:
        echo(as_json(_result_json(result)))
        return
    echo(_result_text(result))
    for repair in result.repairs:
        say(f"repaired: {repair}")


class PrintProgress(Hook):
    def on_progress(self, call: ToolCall, progress: Progress) -> None:
        say(progress_line(call, progress))


def progress_line(call: ToolCall, progress: Progress) -> str:
    count = "/".join(f"{n:g}" for n in (progress.done, progress.total) if n is not None)
    line = f"{call.name}: {progress.message}"
    return f"{line} ({count})" if count else line


def toolkit_for(options: Namespace, to_run: ToRun = False) -> Toolkit:
    toolkit = load_toolkit(options.target, to_run=to_run)
    if options.backend:
        set_backend(toolkit, options.backend)
    return toolkit


def _result_text(result: ToolResult) -> str:
    return "\n".join(
        block.text if isinstance(block, Text) else f"[{block.media_type}, {len(block.data)} bytes]"
        for block in result.content
    )


def _result_json(result: ToolResult) -> dict[str, Any]:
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
