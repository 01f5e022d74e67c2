"""The public functions on parameter classes."""

import functools
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .._arguments.decoding import Contract, Leniency, RawContract, read_arguments
from .._errors import DefinitionError, InvalidArguments, Problem
from .._schema.embedding import embed
from .._schema.references import NonLocalReference
from .contract import clear_contract_cache, contract_of
from .dumping import clear_dumper_caches, dump
from .fields import ABSENT
from .leaves import REGISTERED, Leaf
from .structs import is_record

_T = TypeVar("_T")


def json_schema(cls: type) -> dict[str, Any]:
    """Describe a parameter class as JSON Schema 2020-12.

    Args:
        cls: A `ToolParam` subclass, another attrs class, a dataclass, a ``TypedDict`` or a pydantic
            model.

    Returns:
        A new dict that holds the schema. Secret and injected fields are left out.

    Raises:
        DefinitionError: `cls` is not such a class, or has a field that cannot be described.

    Example:
        >>> from tool4py import ToolParam, json_schema
        >>> class Forecast(ToolParam):
        ...     city: str
        >>> json_schema(Forecast)["properties"]
        {'city': {'type': 'string'}}
    """
    schema: dict[str, Any] = dump(contract_of(cls).schema)
    return schema


def validate(schema: type | Mapping[str, Any], arguments: object) -> list[Problem]:
    """List what is wrong with some arguments, exactly as they are: nothing is repaired.

    Args:
        schema: A parameter class, or a JSON Schema as a mapping.
        arguments: JSON text, or a value that is already parsed.

    Returns:
        A `Problem` for each thing that is wrong. The list is empty if the arguments are valid.

    Raises:
        DefinitionError: The class or the schema is itself invalid.

    Example:
        >>> from tool4py import validate
        >>> schema = {"properties": {"days": {"type": "integer"}}}
        >>> [str(problem) for problem in validate(schema, '{"days": "3"}')]
        ['days: expected an integer, got "3"']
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
    """Decode arguments into a parameter class, and repair them if that needs no guess.

    Args:
        cls: A `ToolParam` subclass, another attrs class, a dataclass, a ``TypedDict`` or a pydantic
            model.
        arguments: JSON text, or a value that is already parsed.

    Returns:
        An instance of `cls`. A secret or injected field that has no default holds a placeholder,
        because only a toolkit can fill it.

    Raises:
        InvalidArguments: The arguments are not valid. Its ``problems`` say why.
        DefinitionError: `cls` is not such a class, or has a field that cannot be described.

    Example:
        >>> from tool4py import ToolParam, parse_params
        >>> class Forecast(ToolParam):
        ...     city: str
        ...     days: int = 1
        >>> parse_params(Forecast, '{"city": "Oslo", "days": "3"}')
        Forecast(city='Oslo', days=3)
    """
    params: _T = read_arguments(contract_of(cls), arguments, _absent(cls), Leniency())[0]
    return params


def dump_params(params: object) -> dict[str, Any]:
    """Write params as the arguments that a model would send. This reverses `parse_params`.

    Args:
        params: An instance of a `ToolParam` subclass, another attrs class, a dataclass or a
            pydantic model.

    Returns:
        A dict of JSON types, with each field under its JSON key. Secret and injected fields are
        left out.

    Raises:
        DefinitionError: `params` is not an instance of such a class.
        TypeError: A field holds a value that cannot be written as JSON.

    Example:
        >>> from datetime import date
        >>> from tool4py import ToolParam, dump_params, param
        >>> class Report(ToolParam):
        ...     start: date = param(name="from")
        >>> dump_params(Report(start=date(2030, 1, 31)))
        {'from': '2030-01-31'}
    """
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
    """Add support for a type, in every parameter class and in every tool's output.

    The registration holds for the whole process, and takes precedence over built-in support.
    Make it before adding the tools that use the type to a toolkit.

    Args:
        cls: The class to support.
        schema: The JSON Schema of its values. A ``$ref`` in it must be ``#``, or name one of its
            own ``$defs``.
        load: Makes an instance from a JSON value that the schema accepts. The model reads the
            message of the ``ValueError`` that it raises.
        dump: Makes such a JSON value from an instance.

    Raises:
        DefinitionError: `cls` is not a class or is one of JSON's own types, such as ``str``, or
            the schema is invalid or has another kind of ``$ref``.

    Example:
        >>> from tool4py import ToolParam, parse_params, register_type
        >>> class Sku:
        ...     def __init__(self, code):
        ...         self.code = code
        >>> register_type(Sku, schema={"type": "string"}, load=Sku, dump=lambda sku: sku.code)
        >>> class Order(ToolParam):
        ...     item: Sku
        >>> parse_params(Order, {"item": "A-1"}).item.code
        'A-1'
    """
    if not isinstance(cls, type) or cls in (str, int, float, bool, type(None), list, dict):
        raise DefinitionError(
            f"register_type() takes a class other than JSON's own types, not {cls!r}"
        )
    checked = _raw_contract(_as_text(schema)).schema
    try:
        embed(checked, str)
    except NonLocalReference:
        raise DefinitionError(
            f"the schema of {cls.__qualname__} has a $ref that register_type() does not support; "
            'make each one "#", or point it to a definition, as in "#/$defs/Name"'
        ) from None
    REGISTERED[cls] = Leaf(checked, load, dump)
    clear_dumper_caches()
    clear_contract_cache()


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
