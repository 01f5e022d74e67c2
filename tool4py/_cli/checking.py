"""The commands to run before a release. Their docstrings are their help."""

import json
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pathlib import Path

import attrs

from .._checks.changes import Signature, compare
from .._checks.findings import Finding, review, review_context, review_for, token_cost
from .._checks.signatures import Saved, read_saved, saved_signatures, signatures, written_like
from .._dialects import DIALECTS
from .._errors import DefinitionError
from .._tool.definition import Definition
from .._toolkit.internals import aliases_of, context_of, entries_of, listed_entries
from .._toolkit.toolkit import Toolkit
from .commands import Echo, as_json
from .targets import UsageError, load_toolkit


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--dialect", choices=DIALECTS, help="by default, all of them")
    parser.add_argument("--strict", action="store_true", help="also find what cannot go out strict")


def check(options: Namespace, echo: Echo) -> int:
    """Find what a provider would refuse or a model misread."""
    toolkit = load_toolkit(options.target, to_run=False)
    tools, (listed, unlisted) = _added_tools(toolkit), _listed_and_unlisted(toolkit)
    aliases = aliases_of(toolkit)
    findings = [*review(tools), *review_context(tools, context_of(toolkit), _injected(toolkit))]
    for dialect in [options.dialect] if options.dialect else DIALECTS:
        findings += review_for(dialect, listed, unlisted, aliases, options.strict)
    findings.sort(key=lambda finding: not finding.fails)
    failed = any(finding.fails for finding in findings)
    tokens = {tool.name: token_cost(tool) for tool in (*listed, *unlisted)}
    if options.json:
        echo(as_json({"ok": not failed, "findings": findings, "tokens": tokens}))
        return int(failed)
    merged: defaultdict[Finding, list[str]] = defaultdict(list)
    for finding in findings:
        merged[attrs.evolve(finding, dialect="")].append(finding.dialect)
    for finding, dialects in merged.items():
        where = f" ({', '.join(dialects)})" if any(dialects) else ""
        label = "error" if finding.fails else "note"
        echo(_line(label, finding.tool or "the toolkit", finding.path, finding.message + where))
    if merged:
        echo("")
    echo("Approximate tokens:")
    for name in sorted(tokens, key=lambda name: -tokens[name]):
        echo(f"{tokens[name]:8,}  {name}")
    echo(f"{sum(tokens[tool.name] for tool in listed):8,}  in the first request\n")
    errors = sum(finding.fails for finding in merged)
    notes = len(merged) - errors
    echo(f"{_count(len(tools), 'tool')}, {_count(errors, 'error')}, {_count(notes, 'note')}")
    return int(failed)


def diff(options: Namespace, echo: Echo) -> int:
    """Tell which changes break calls that were valid."""
    old, new = _load(options.old), _load(options.new)
    changes = compare(_signatures(old, new, is_new=False), _signatures(new, old, is_new=True))
    breaks = sum(change.breaking for change in changes)
    if options.json:
        echo(as_json({"ok": not breaks, "changes": changes}))
        return int(breaks > 0)
    for change in changes:
        echo(_line("BREAK" if change.breaking else "ok", change.tool, change.path, change.message))
    summary = f"\n{_count(len(changes), 'change')}, {breaks or 'none'} breaking"
    echo(summary if changes else "no changes")
    return int(breaks > 0)


def _added_tools(toolkit: Toolkit) -> list[Definition]:
    return [entry.definition for entry in entries_of(toolkit).values()]


def _injected(toolkit: Toolkit) -> set[type]:
    entries = entries_of(toolkit).values()
    return {cls for entry in entries for each in entry.hidden.dependencies for cls in each.classes}


def _listed_and_unlisted(toolkit: Toolkit) -> tuple[list[Definition], list[Definition]]:
    """The tools of the first request, and the others."""
    listed = [entry.definition for entry in listed_entries(toolkit)]
    names = {tool.name for tool in listed}
    return listed, [tool for tool in _added_tools(toolkit) if tool.name not in names]


def _signatures(
    side: Toolkit | Saved, other: Toolkit | Saved, is_new: bool
) -> dict[str, Signature]:
    if isinstance(side, Saved):
        if isinstance(other, Saved):
            return saved_signatures(side, [], {})
        listed, unlisted = _listed_and_unlisted(other)
        return saved_signatures(side, listed + unlisted, aliases_of(other))
    if isinstance(other, Toolkit):
        return signatures(_added_tools(side))
    # A file has only the listed tools, so one that it lacks was not thereby removed.
    listed, unlisted = _listed_and_unlisted(side)
    tools = listed + unlisted if is_new else listed
    return written_like(other, tools, aliases_of(side))


def _load(source: str) -> Toolkit | Saved:
    path = Path(source)
    is_file = path.exists() and not path.is_dir()
    if source.endswith(".py") or not (is_file or source.endswith(".json")):
        return load_toolkit(source, to_run=False)
    advice = "save the output of `tool4py schema`"
    try:
        text = path.read_text("utf-8-sig")
        if "\0" in text:  # UTF-16 with no byte order mark decodes, but is not UTF-8.
            raise UnicodeError
        if not text.strip():
            raise UsageError(f"{source} is empty; {advice}")
        return read_saved(json.loads(text))
    except OSError as error:
        raise UsageError(f"cannot read {source}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{source} is not UTF-8 text; save it in that encoding") from None
    except DefinitionError as error:
        raise UsageError(f"{source}: {error}; {advice}") from None
    except ValueError as error:
        raise UsageError(f"{source} is not JSON: {error}") from None
    except RecursionError:
        raise UsageError(f"{source} is nested too deeply") from None


def _line(label: str, tool: str, path: str, message: str) -> str:
    where = f"{tool}, {path}" if path else tool
    return f"{label:5}  {where}: {message}"


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
