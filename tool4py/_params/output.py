"""The schema of a tool's result, from its return annotation.

Nothing checks a result, so the schema says only what holds for every value of the annotated type.
"""

import collections.abc
import enum
import functools
from collections.abc import Collection
from typing import Annotated, Any, get_args, get_origin

import attrs

from .._errors import DefinitionError
from .._schema.values import Schema
from .compiler import Compiler
from .composites import RecordShape
from .constraints import DeclarationError
from .fields import Spec
from .hints import Scope, annotations_of, scope_of, substitute, type_arguments
from .leaves import REGISTERED
from .libraries.pydantic_serializers import is_serializer
from .result_dumping import dump_result, is_written, library_for
from .result_formats import SCALAR_SCHEMAS
from .shapes import Anything, DictShape, Refined, Shape, TupleShape
from .structs import Field

_SETS = (set, frozenset, collections.abc.Set, collections.abc.MutableSet)
_MAPPINGS = (dict, collections.abc.Mapping, collections.abc.MutableMapping)


def output_schema(annotation: object, scope: Scope) -> Schema | None:
    """The schema of what `dump_result` makes of a type, or `None` if there is nothing to say."""
    compiler = _OutputCompiler(output=True)
    try:
        return compiler.finish(compiler.shape(annotation, scope)) or None
    except (DeclarationError, DefinitionError, NameError):
        return None


class _OutputCompiler(Compiler):
    """Describes the types that a result has in more forms than an argument does."""

    def shape(self, hint: Any, scope: Scope) -> Shape:
        cls = get_origin(hint) or hint
        if cls is Annotated and any(map(is_serializer, get_args(hint)[1:])):
            return _described({})
        if cls is Annotated or not isinstance(cls, type) or cls in REGISTERED:
            return super().shape(hint, scope)
        if registered := next((base for base in cls.__mro__ if base in REGISTERED), None):
            return super().shape(registered, scope)
        if cls in SCALAR_SCHEMAS:
            return _described(SCALAR_SCHEMAS[cls])
        if library_for(cls):
            return self._named(hint, functools.partial(self._foreign, hint, scope))
        if issubclass(cls, enum.Flag):
            return super().shape(int, scope)  # Its members can be combined.
        if issubclass(cls, tuple) and hasattr(cls, "_fields"):
            return self._named(hint, functools.partial(self._named_tuple, hint, scope))
        arguments = get_args(hint)
        if cls in _SETS:
            # Items that differ may be written alike, as two secrets are.
            return super().shape(list[arguments or Any], scope)  # type: ignore[misc]
        if cls in _MAPPINGS and len(arguments) == 2:
            key = self.shape(arguments[0], scope)
            if key.schema.get("type") != "string":
                return DictShape(super().shape(str, scope), self.shape(arguments[1], scope))
        return super().shape(hint, scope)

    def record(self, hint: Any, fields: Collection[Field]) -> RecordShape:
        written = [field for field in fields if is_written(get_origin(hint) or hint, field)]
        record = super().record(hint, written)
        # Nothing checks a default either, and `required=False` makes it `None`.
        members = [
            attrs.evolve(member, shape=_described(_or_null(member.shape.schema)))
            if field.default is None
            else member
            for field, member in zip(written, record.members, strict=True)
        ]
        return attrs.evolve(record, members=members)

    def _declared(self, shape: Shape, spec: Spec, where: str) -> Shape:
        """Apply a declaration's description and examples. Its rules bind only arguments."""
        keywords: Schema = {"description": spec.description} if spec.description else {}
        if spec.examples:
            try:
                keywords["examples"] = dump_result(list(spec.examples))
            except TypeError as error:
                raise DeclarationError(str(error)) from None
        return Refined(shape, keywords) if keywords else shape

    def _foreign(self, hint: Any, scope: Scope) -> Shape:
        library = library_for(get_origin(hint) or hint)
        assert library is not None
        schema = library.schema(hint, lambda part: self.shape(part, scope).schema)
        return _described(self.embed(schema) if "$defs" in schema else schema)

    def _named_tuple(self, hint: Any, scope: Scope) -> Shape:
        cls = get_origin(hint) or hint
        owner = next(base for base in cls.__mro__ if "_fields" in vars(base))
        scope, variables = scope_of(owner, scope), type_arguments(hint).get(owner, {})
        items: list[Shape] = []
        for name in cls._fields:
            part = scope.evaluate(annotations_of(owner).get(name, Any), owner)
            schema = self.shape(substitute(part, variables), scope).schema
            defaults_to_none = cls._field_defaults.get(name, ...) is None
            items.append(_described(_or_null(schema) if defaults_to_none else schema))
        return TupleShape(items)


def _described(schema: Schema) -> Shape:
    return Refined(Anything(), schema)


def _or_null(schema: Schema) -> Schema:
    """A schema that also accepts null."""
    branches = schema.get("anyOf", [schema])
    if schema.keys() <= {"description", "examples"} or any(
        "null" in branch.get("type", ()) for branch in branches
    ):
        return schema
    return {"anyOf": [schema, {"type": "null"}]}
