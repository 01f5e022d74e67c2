"""A parameter class, compiled: its schema, its decoder, and the fields that the host fills."""

import functools
from collections.abc import Container, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import attrs

from .._arguments.decoding import Hidden
from .._arguments.wording import Path, clip, format_path
from .._errors import MAX_PROBLEMS, DefinitionError, InvalidArguments, Problem
from .compiler import Compiler
from .constraints import reparsed
from .copying import copy_params, with_attributes
from .shapes import Mismatch, Shape
from .structs import Field, fields_of, is_record, is_typed_dict

if TYPE_CHECKING:
    from .._schema.compiled import CompiledSchema


class TypedContract:
    """The contract of a tool that takes a class.

    Attributes:
        hidden: The fields that the model does not see.
        warnings: A sentence for each declaration that loads but cannot be honoured.
    """

    warnings: tuple[str, ...] = ()

    def __init__(self, cls: Any, presets: Container[str]) -> None:
        self.fields = fields_of(cls)
        self.hidden = [f for f in self.fields if f.spec.hidden or f.name in presets]
        compiler = Compiler()
        hidden_names = {field.name for field in self.hidden}
        self._record = compiler.record(cls, [f for f in self.fields if f.name not in hidden_names])
        self._records = compiler.records
        self.cls = self._record.cls
        self.schema = compiler.finish(self._record)

    @functools.cached_property
    def compiled(self) -> "CompiledSchema":
        from .._schema.compiled import CompiledSchema

        return CompiledSchema(self.schema, trusted=True)

    def shortcut(self, value: Any, hidden: Hidden) -> Any:
        if hidden:
            return self.cls(**self._record.load_arguments(value), **hidden)
        return self._record.load(value)

    def decode(self, value: Any, hidden: Hidden, integers: Container[int]) -> Any:
        try:
            return self.shortcut(value, hidden)
        except InvalidArguments:
            raise
        except (Mismatch, ValueError, TypeError) as error:
            problems = islice(_locate(self._record, value, (), error), MAX_PROBLEMS)
            raise InvalidArguments(problems) from error

    def visible_values(self, params: Any, hidden: Hidden) -> dict[str, object]:
        if is_typed_dict(self.cls):
            return {key: value for key, value in params.items() if key not in hidden}
        shown = self.schema["properties"]
        return {f.key: getattr(params, f.name) for f in self.fields if f.key in shown}

    def hidden_values(self, params: Any, hidden: Hidden) -> Hidden:
        if is_typed_dict(self.cls):
            return {key: params.get(key, value) for key, value in hidden.items()}
        return {f.argument or f.name: getattr(params, f.name) for f in self.hidden}

    def replace_hidden(self, params: Any, changes: Hidden) -> Any:
        if is_typed_dict(self.cls):
            return {**params, **changes}
        names = {f.argument or f.name: f.name for f in self.hidden}
        return with_attributes(params, {names[key]: value for key, value in changes.items()})

    def copy(self, params: Any, hidden: Hidden) -> Any:
        return copy_params(params, self._records, self.hidden_values(params, hidden).values())

    def fit_preset(self, field: Field, value: object) -> object:
        """Check a preset that is a JSON scalar against its field's type and rules, and decode it.

        Raises:
            ValueError: It does not fit.
        """
        if type(value) not in (str, int, float, bool, type(None)):
            return value
        spec = attrs.evolve(field.spec, secret=False, required=None)
        visible = attrs.evolve(field, spec=spec, default=attrs.NOTHING, runs_validators=False)
        compiler = Compiler()
        try:
            [member] = compiler.record(self.cls, [visible]).members
        except DefinitionError:
            return value  # A preset may be of any type.
        try:
            return member.shape.load(reparsed(value))
        except (Mismatch, TypeError) as error:
            raise ValueError from error
        except AttributeError:
            return value  # Its validator looks at the other fields.


def _locate(shape: Shape, value: Any, path: Path, error: Exception) -> Iterator[Problem]:
    """Find where a value that the schema accepts was refused by the programmer's own code."""
    found = False
    for key, part, item in shape.parts(value):
        try:
            part.load(item)
        except (Mismatch, ValueError, TypeError) as inner:
            found = True
            yield from _locate(part, item, (*path, key), inner)
    if not found:
        errors = [((*path, key), fault) for key, fault in shape.validator_errors(value)]
        for where, fault in errors or [(path, error)]:
            # attrs' own validators add the attribute and the value to their message.
            message = fault.args[0] if fault.args and isinstance(fault.args[0], str) else str(fault)
            yield Problem(format_path(where), clip(message, 300) or "this value is not allowed")


@functools.lru_cache(maxsize=2048)
def _compiled(cls: Any, presets: frozenset[str]) -> TypedContract:
    return TypedContract(cls, presets)


def contract_of(cls: Any, presets: frozenset[str] = frozenset()) -> TypedContract:
    """Compile a parameter class, once for each set of preset fields."""
    if not is_record(cls):
        raise DefinitionError(
            f"expected a ToolParam subclass, got {cls!r}; for a tool, pass its parameter class"
        )
    return _compiled(cls, presets)


def clear_contract_cache() -> None:
    _compiled.cache_clear()
