"""The public functions on parameter classes."""

import functools
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .._arguments.decoding import Contract, Leniency, RawContract, read_arguments
from .._errors import DefinitionError, InvalidArguments, Problem
from .contract import contract_of, forget_contracts
from .dumping import dump, dumper
from .fields import ABSENT
from .leaves import REGISTERED, Leaf
from .structs import is_record

_T = TypeVar("_T")


def json_schema(cls: type) -> dict[str, Any]:
    """The JSON Schema (2020-12) of a parameter class, without its hidden fields.

    Raises:
        DefinitionError: The class has a field that cannot be described.
    """
    schema: dict[str, Any] = dump(contract_of(cls).schema)
    return schema


def validate(schema: type | Mapping[str, Any], arguments: object) -> list[Problem]:
    """List what is wrong with the arguments, as they are: nothing is repaired.

    Args:
        schema: A parameter class, or a raw JSON Schema.
        arguments: JSON text, or a parsed value.

    Raises:
        DefinitionError: The class or the schema is itself invalid.
    """
    contract: Contract
    if isinstance(schema, Mapping):
        contract, hidden = _raw_contract(_as_text(schema)), {}
    else:
        contract, hidden = contract_of(schema), _absent(schema)
    try:
        read_arguments(contract, arguments, hidden, None)
    except InvalidArguments as error:
        return error.problems
    return []


def parse_params(cls: type[_T], arguments: object) -> _T:
    """Decode arguments, given as JSON text or as a parsed value, repairing them if need be.

    A hidden field that has no default holds a placeholder: only a toolkit can fill it.

    Raises:
        InvalidArguments: They do not fit; its ``problems`` say how.
    """
    params: _T = read_arguments(contract_of(cls), arguments, _absent(cls), Leniency())[0]
    return params


def dump_params(params: object) -> dict[str, Any]:
    """The fields that a model gives, as a JSON-ready dict under their names on the wire."""
    if not is_record(type(params)):
        raise DefinitionError(f"dump_params() takes a ToolParam instance, not {params!r}")
    dumped: dict[str, Any] = dump(params)
    return dumped


def register_type(
    cls: type[_T],
    *,
    schema: Mapping[str, Any],
    load: Callable[[Any], _T],
    dump: Callable[[_T], Any],
) -> None:
    """Teach every parameter class, and every tool's output, another type.

    Args:
        cls: The type.
        schema: Its JSON Schema, with no ``$ref``.
        load: Makes one from a value that the schema accepts. The model reads its ``ValueError``.
        dump: Makes such a value from one.
    """
    if not isinstance(cls, type) or cls in (str, int, float, bool, type(None), list, dict):
        raise DefinitionError(f"register_type() takes a class that JSON lacks, not {cls!r}")
    text = _as_text(schema)
    if '"$ref": "' in text:
        raise DefinitionError(f"the schema of {cls.__qualname__} has a $ref; write it out in full")
    REGISTERED[cls] = Leaf(_raw_contract(text).schema, load, dump)
    dumper.cache_clear()
    forget_contracts()


def _absent(cls: type) -> dict[str, object]:
    return {f.argument: ABSENT for f in contract_of(cls).hidden if f.required and f.argument}


def _as_text(schema: Mapping[str, Any]) -> str:
    try:
        return json.dumps(dict(schema))
    except (TypeError, ValueError, RecursionError) as error:
        raise DefinitionError(f"the schema is not JSON: {error}") from None


@functools.lru_cache(maxsize=256)
def _raw_contract(text: str) -> RawContract:
    return RawContract(json.loads(text), any_value=True)
