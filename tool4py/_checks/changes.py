"""What changed between two versions of a toolkit, and whether it breaks calls that were valid."""

from collections.abc import Mapping

import attrs

from .._schema.values import Schema, equality_key
from .cases import SchemaVersion
from .inclusion import gaps


@attrs.frozen
class Signature:
    """A tool as a caller sees it.

    Attributes:
        fallback: Another schema whose calls the tool is known to take.
    """

    description: str
    schema: Schema
    fallback: Schema | None = None


@attrs.frozen
class Change:
    """One difference. Its path is empty if it is about the whole tool."""

    tool: str
    path: str
    message: str
    breaking: bool


def compare(old: Mapping[str, Signature], new: Mapping[str, Signature]) -> list[Change]:
    """The changes from one set of tools to another, the breaking ones first."""
    changes = [Change(name, "", "new tool", False) for name in new if name not in old]
    for name, before in old.items():
        if (after := new.get(name)) is None:
            changes.append(Change(name, "", "tool removed", True))
            continue
        found = compare_schemas(name, before.schema, after.schema)
        if after.fallback and _breaks(found):
            found = min(found, compare_schemas(name, before.schema, after.fallback), key=_breaks)
        changes += found
        if before.description != after.description:
            changes.append(Change(name, "", "description changed", False))
    return sorted(changes, key=lambda change: not change.breaking)


def compare_schemas(tool: str, old: Schema, new: Schema) -> list[Change]:
    """The changes to one tool's parameters. If none is breaking, every valid call stays valid."""
    if equality_key(old) == equality_key(new):
        return []
    try:
        before, after = SchemaVersion(old), SchemaVersion(new)
        lost, gained = gaps(before, after), gaps(after, before)
    except RecursionError:
        return [Change(tool, "", "changed, and nested too deeply to compare", True)]
    broken = {gap.path for gap in lost}
    changes = [Change(tool, gap.path.removeprefix("."), gap.lost, True) for gap in lost] + [
        Change(tool, gap.path.removeprefix("."), gap.gained, False)
        for gap in gained
        if gap.path not in broken
    ]
    same = "takes the same calls; its fields' descriptions, defaults or layout changed"
    return changes or [Change(tool, "", same, False)]


def _breaks(changes: list[Change]) -> int:
    return sum(change.breaking for change in changes)
