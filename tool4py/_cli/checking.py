"""The commands to run before a release. Their docstrings are their help."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import get_args

import attrs

from .._checks.changes import Signature, compare
from .._checks.findings import review, review_context, review_for, token_cost
from .._checks.rules import CHECK_RULES, Finding, Level
from .._checks.signatures import Saved, read_saved, saved_signatures, signatures, written_like
from .._dialects import DIALECTS
from .._errors import DefinitionError
from .._tool.definition import Definition
from .._toolkit.internals import aliases_of, context_of, entries_of, listed_entries
from .._toolkit.toolkit import Toolkit
from .commands import Echo, as_json
from .target_documents import load_document
from .target_urls import is_url
from .targets import UsageError, kind_of_target, load_toolkit

_SHOWN = 3


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--dialect", choices=DIALECTS, help="by default, all of them")
    parser.add_argument("--strict", action="store_true", help="also find what cannot go out strict")
    parser.add_argument(
        "--ignore",
        metavar="RULE",
        type=_rule_ids,
        action="extend",
        default=[],
        help=f"leave out these rules, with commas between them: {', '.join(CHECK_RULES)}",
    )


def _rule_ids(text: str) -> list[str]:
    ids = [each.strip() for each in text.split(",")]
    if unknown := [each for each in ids if each not in CHECK_RULES]:
        known = ", ".join(CHECK_RULES)
        raise ArgumentTypeError(f"there is no rule {unknown[0]!r}; the rules are {known}")
    return ids


def check(options: Namespace, echo: Echo) -> int:
    """Find what a provider would refuse or a model misread."""
    toolkit = load_toolkit(options.target, to_run=False)
    tools, (listed, unlisted) = _added_tools(toolkit), _listed_and_unlisted(toolkit)
    aliases = aliases_of(toolkit)
    findings = [*review(tools), *review_context(tools, context_of(toolkit), _injected(toolkit))]
    for dialect in [options.dialect] if options.dialect else DIALECTS:
        findings += review_for(dialect, listed, unlisted, aliases, options.strict)
    ignored = sum(finding.rule in options.ignore for finding in findings)
    findings = [finding for finding in findings if finding.rule not in options.ignore]
    findings.sort(key=lambda finding: list(CHECK_RULES).index(finding.rule))
    failed = any(finding.level == "error" for finding in findings)
    tokens = {tool.name: token_cost(tool) for tool in (*listed, *unlisted)}
    if options.json:
        written = [finding.to_dict() for finding in findings]
        echo(as_json({"ok": not failed, "findings": written, "ignored": ignored, "tokens": tokens}))
        return int(failed)
    findings = _with_dialects_merged(findings)
    for line in _summed_up(findings):
        echo(line)
    if findings:
        echo("")
    echo("Approximate tokens:")
    for name in sorted(tokens, key=lambda name: -tokens[name]):
        echo(f"{tokens[name]:8,}  {name}")
    echo(f"{sum(tokens[tool.name] for tool in listed):8,}  in the first request\n")
    levels = Counter(finding.level for finding in findings)
    counts = [_count(len(tools), "tool"), *(_count(levels[each], each) for each in get_args(Level))]
    echo(", ".join(counts) + (f", {ignored:,} ignored" if ignored else ""))
    return int(failed)


def _with_dialects_merged(findings: list[Finding]) -> list[Finding]:
    """One finding for each that several dialects have, whose message names them."""
    merged: defaultdict[Finding, list[str]] = defaultdict(list)
    for finding in findings:
        merged[attrs.evolve(finding, dialect="")].append(finding.dialect)
    return [
        attrs.evolve(finding, message=f"{finding.message} ({', '.join(dialects)})")
        if any(dialects)
        else finding
        for finding, dialects in merged.items()
    ]


def _summed_up(findings: list[Finding]) -> Iterator[str]:
    """A line for each error, and for the first few findings of every other rule."""
    for rule, group in groupby(findings, lambda finding: finding.rule):
        same, level = list(group), CHECK_RULES[rule].level
        shown = same if level == "error" or len(same) <= _SHOWN + 1 else same[:_SHOWN]
        for each in shown:
            message = f"{each.message} [{rule}]"
            yield _line(level.ljust(7), each.tool or "the toolkit", each.path, message)
        if rest := same[len(shown) :]:
            tools = _count(len({each.tool for each in rest}), "tool")
            yield f"{level:7}  and {len(rest):,} more, in {tools}; --json lists them [{rule}]"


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
    # A .json file may be either a document or saved schemas, and only its content tells.
    is_json = source.lower().endswith(".json") and not is_url(source)
    if not is_json and (source.endswith(".py") or not is_file or kind_of_target(source)):
        return load_toolkit(source, to_run=False)
    advice = "save the output of `tool4py schema`"
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        if not text.strip():
            raise UsageError(f"{source} is empty; {advice}")
        content = json.loads(text)
        if not (isinstance(content, dict) and content.keys() & {"openapi", "swagger"}):
            return read_saved(content)
    except OSError as error:
        raise UsageError(f"cannot read {source}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{source} is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    except DefinitionError as error:
        raise UsageError(f"{source}: {error}; {advice}") from None
    except ValueError as error:
        raise UsageError(f"{source} is not JSON: {error}") from None
    except RecursionError:
        raise UsageError(f"{source} is nested too deeply") from None
    return load_document(source, to_run=False)


def _line(label: str, tool: str, path: str, message: str) -> str:
    where = f"{tool}, {path}" if path else tool
    return f"{label:5}  {where}: {message}"


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
