"""Checking that no file of a bundle holds a secret, a preset or a local path."""

import ast
import os
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from .._errors import SkillError
from .._tool.tool import Tool
from .._toolkit.redaction import DECLARED, secret_holder
from .sources import Sources
from .syntax import text_of


def refuse_leaks(
    files: Mapping[str, bytes], values: Mapping[str, str], secret_fields: Collection[str]
) -> None:
    """Raise `SkillError` if a file holds a forbidden value or a literal preset.

    Args:
        values: Each forbidden value, and what the error message calls it.
        secret_fields: The fields whose literal presets are refused even if they are not text.
    """
    for name, data in files.items():
        found = [what for value, what in values.items() if os.fsencode(value) in data]
        if name.endswith(".py"):
            found += [
                f"a preset for {field!r}"
                for field, value in _literal_presets(data)
                if field in secret_fields or isinstance(value, str | bytes)
            ]
        if found:
            raise SkillError(
                f"the bundle's {name} would hold {found[0]}; take it out of that file: read "
                "secrets from the environment, and find paths from `__file__`"
            )


def warn_of_declared_secrets(tools: Iterable[Tool[Any]], sources: Sources) -> None:
    """Warn of each module that spells out a secret which a tool declared as its own.

    It is not refused, because it may be a dummy key or an ordinary word.
    """
    declared = [each for tool in tools for each in secret_holder(tool).get(DECLARED, ())]
    secrets = {secret for redactor in declared for secret in redactor.secrets}
    for key, tree in sources.trees.items() if secrets else ():
        for text in filter(None, map(text_of, ast.walk(tree))):
            if text in secrets or any(f":{each}@" in unquote(text) for each in secrets):
                warnings.warn(
                    f"{sources.origins[key]} holds a tool's password or key, which goes into the "
                    "bundle; read it from the environment",
                    stacklevel=2,
                )
                break


def _literal_presets(source: bytes) -> Iterator[tuple[str, object]]:
    """The fields that get a fixed value in a ``presets=``, and those values."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return
    assigned = {
        ast.unparse(target): node.value
        for node in nodes
        if isinstance(node, ast.Assign | ast.AnnAssign)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
    }
    for node in nodes:
        if not isinstance(node, ast.keyword) or node.arg != "presets":
            continue
        given = assigned.get(ast.unparse(node.value), node.value)
        for key, written in _pairs(given):
            value = assigned.get(ast.unparse(written), written)
            if isinstance(value, ast.Constant) and value.value is not None:
                yield key.rpartition(".")[2], value.value


def _pairs(node: ast.expr | None) -> Iterator[tuple[str, ast.expr]]:
    """The keys and values of ``{...}`` or ``dict(...)``. A computed key is empty."""
    if isinstance(node, ast.Call):
        for keyword in node.keywords:
            yield keyword.arg or "", keyword.value
    elif isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            yield str(key.value) if isinstance(key, ast.Constant) else "", value
