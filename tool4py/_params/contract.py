"""A parameter class, compiled: its schema, its decoder, and the fields that the host fills."""

import contextlib
import functools
import sys
import warnings
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Any, get_origin

import attrs

from .._arguments.decoding import Hidden
from .._errors import DefinitionError, InvalidArguments
from .._schema.values import Schema
from .compiler import Compiler
from .constraints import reparsed
from .copying import Records, copy_params, with_attributes
from .deferred import DeferredClass
from .dumping import dump
from .libraries import is_model
from .refusals import REFUSALS, problems_of
from .shapes import Mismatch
from .structs import Field, fields_of, is_record, is_typed_dict
from .text_bounds import bounds_as_keywords

if TYPE_CHECKING:
    from .._schema.compiled import CompiledSchema


class TypedContract:
    """The contract of a tool that takes a class.

    Attributes:
        hidden: The fields that the model does not see.
        warnings: A sentence for each declaration that loads but cannot be honoured.
    """

    def __init__(self, cls: Any, presets: Container[str]) -> None:
        self._hint = cls
        self.cls = get_origin(cls) or cls
        self.fields: Sequence[Field] = fields_of(cls)
        self.hidden = [f for f in self.fields if f.spec.hidden or f.name in presets]
        compiler = Compiler()
        self._root = self._compile(compiler, cls)
        self._records: Records = compiler.records
        self.schema = compiler.finish(self._root)
        self.warnings = tuple(compiler.warnings)
        for warning in self.warnings:
            warnings.warn(warning, stacklevel=callers_level())

    def _compile(self, compiler: Compiler, hint: Any) -> Any:
        hidden_names = {field.name for field in self.hidden}
        return compiler.record(hint, [f for f in self.fields if f.name not in hidden_names])

    def schema_with_bounds(self) -> Schema:
        """The schema, with a private keyword for the bounds that it can state only in words."""
        with bounds_as_keywords():
            compiler = Compiler()
            return compiler.finish(self._compile(compiler, self._hint))

    @functools.cached_property
    def runs_user_code(self) -> bool:
        return bool(self._root.runs_user_code)

    @functools.cached_property
    def compiled(self) -> "CompiledSchema":
        from .._schema.compiled import CompiledSchema

        return CompiledSchema(self.schema, trusted=True)

    def shortcut(self, value: Any, hidden: Hidden) -> Any:
        if self.runs_user_code:
            return self._root.structure.load(value)
        return self._root.load_with(value, hidden) if hidden else self._root.load(value)

    def decode(self, value: Any, hidden: Hidden, integers: Container[int]) -> Any:
        try:
            return self._root.load_with(value, hidden) if hidden else self._root.load(value)
        except (Mismatch, *REFUSALS) as error:
            raise InvalidArguments(problems_of(error)) from error.__cause__ or error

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
        # What the constructor converts is validated only then, and must not be converted twice.
        converts = spec.converters != field.in_decoder.converters
        in_decoder = field.in_decoder if converts else spec
        visible = attrs.evolve(field, spec=spec, default=attrs.NOTHING, in_decoder=in_decoder)
        compiler = Compiler()
        try:
            [member] = compiler.record(self.cls, [visible]).members
        except DefinitionError:
            return value  # A preset may be of any type.
        try:
            return member.shape.check_and_load(reparsed(value))
        except (Mismatch, TypeError) as error:
            raise ValueError from error
        except AttributeError:
            return value  # Its validator looks at the other fields.


class _ModelContract(TypedContract):
    """The contract of a tool that takes a pydantic model."""

    def _compile(self, compiler: Compiler, hint: Any) -> Any:
        from .libraries.pydantic_input import model_root

        return model_root(compiler, hint, self.hidden)

    def visible_values(self, params: Any, hidden: Hidden) -> dict[str, object]:
        from .libraries.pydantic_fields import sent_values

        return sent_values(params, dump, leave_out=[field.name for field in self.hidden])

    def fit_preset(self, field: Field, value: object) -> object:
        self._root.check_preset(field.key, value)
        return value


class _StandIn:
    """Takes the place of a class that is not yet made."""


class _DeferredContract(TypedContract):
    """The contract of a class that is made only when the first call is decoded."""

    def __init__(self, deferred: DeferredClass, fields: Sequence[Field]) -> None:
        self._deferred = deferred
        self._hint = _StandIn
        self.fields = fields
        self.hidden = []
        compiler = Compiler()
        self._shape = self._compile(compiler, _StandIn)
        self._nested_records = compiler.records
        self.schema = compiler.finish(self._shape)
        self.warnings = tuple(compiler.warnings)

    @functools.cached_property
    def cls(self) -> Any:
        return self._deferred.get()

    @functools.cached_property
    def _root(self) -> Any:
        return attrs.evolve(self._shape, cls=self.cls)

    @functools.cached_property
    def _records(self) -> Records:  # type: ignore[override]
        return {**self._nested_records, self.cls: self._nested_records[_StandIn]}


def callers_level() -> int:
    """The `stacklevel` of the nearest frame that is outside this library."""
    level, frame = 1, sys._getframe(1)  # noqa: SLF001
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "tool4py":
        level, frame = level + 1, frame.f_back
    return level


@functools.lru_cache(maxsize=2048)
def _compiled(cls: Any, presets: frozenset[str]) -> TypedContract:
    return (_ModelContract if is_model(cls) else TypedContract)(cls, presets)


def contract_of(cls: Any, presets: frozenset[str] = frozenset()) -> TypedContract:
    """Compile a parameter class, once for each set of preset fields."""
    if not is_record(cls):
        raise DefinitionError(
            f"expected a ToolParam subclass, got {cls!r}; for a tool, pass its parameter class"
        )
    return _compiled(cls, presets)


@functools.lru_cache(maxsize=2048)
def deferred_contract(deferred: DeferredClass) -> TypedContract:
    """Compile a parameter class that has no presets, if possible without making it."""
    # An error or a warning names the class, so it is left to the contract of the real one.
    if deferred.fields is not None:
        with contextlib.suppress(DefinitionError):
            contract = _DeferredContract(deferred, deferred.fields)
            if not contract.warnings:
                return contract
    return contract_of(deferred.get())


def clear_contract_cache() -> None:
    deferred_contract.cache_clear()
    _compiled.cache_clear()
