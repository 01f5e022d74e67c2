"""The shapes of classes, of unions, and of types that contain themselves."""

import contextvars
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs

from .._schema.values import Schema
from .fast_path import fast_loader
from .shapes import (
    Choice,
    ListShape,
    Loader,
    Mismatch,
    Part,
    Passthrough,
    Refined,
    Scalar,
    Shape,
    TupleShape,
)
from .structs import is_typed_dict


@attrs.frozen
class Member:
    """A field that the model gives."""

    key: str
    argument: str
    shape: Shape
    required: bool


@attrs.frozen(slots=False, eq=False)
class RecordShape(Shape):
    """An attrs class, a dataclass or a TypedDict."""

    cls: type
    members: Sequence[Member]
    closed: bool = True

    @functools.cached_property
    def schema(self) -> Schema:
        schema: Schema = {
            "type": "object",
            "properties": {member.key: member.shape.schema for member in self.members},
        }
        if required := [member.key for member in self.members if member.required]:
            schema["required"] = required
        return {**schema, "additionalProperties": False} if self.closed else schema

    @functools.cached_property
    def load_arguments(self) -> Loader:
        """Decodes to the constructor's keyword arguments."""
        return self._build(dict)

    def _loader(self) -> Loader:
        return self._build(self.cls)

    @functools.cached_property
    def _member_loaders(self) -> list[tuple[str, str, Loader]]:
        """Each member's key, constructor argument and decoder, with the optional ones first.

        The order is fixed, so that which of two errors is reported does not depend on the order
        of the keys that were sent.
        """
        members = sorted(self.members, key=lambda member: member.required)
        return [(member.key, member.argument, member.shape.load) for member in members]

    def _build(self, make: type) -> Loader:
        by_key = {member.key: member for member in self.members}
        allowed = frozenset(by_key)
        required = frozenset(member.key for member in self.members if member.required)

        def load_instance(value: Any) -> Any:
            if type(value) is not dict or not required <= value.keys() <= allowed:
                raise Mismatch
            arguments = {}
            for key, argument, load_member in self._member_loaders:
                if key in value:
                    arguments[argument] = load_member(value[key])
            return make(**arguments)

        def load_dict(value: Any) -> Any:
            # A dict keeps its keys in the order in which they were sent.
            if type(value) is not dict or not required <= value.keys() <= allowed:
                raise Mismatch
            return {by_key[k].argument: by_key[k].shape.load(item) for k, item in value.items()}

        load = load_dict if make is dict or is_typed_dict(make) else load_instance
        passthrough = {
            m.key: m.shape.passthrough() if m.key == m.argument else {} for m in self.members
        }
        if not all(passthrough.values()):
            return load
        return fast_loader(make, passthrough, required, load)

    def parts(self, value: Any) -> Iterable[Part]:
        return [(m.key, m.shape, value[m.key]) for m in self.members if m.key in value]

    def validator_errors(self, value: Any) -> Iterable[tuple[str, Exception]]:
        # The constructor stops at the first validator that fails, and does not say whose it is.
        if not attrs.has(self.cls):
            return
        arguments = self.load_arguments(value)
        keys = {member.argument: member.key for member in self.members}
        fields = attrs.fields(self.cls)
        instance: object = object.__new__(self.cls)
        for field in fields:
            object.__setattr__(instance, field.name, arguments.get(field.alias, field.default))
        for field in fields:
            if field.alias in arguments and field.validator and not field.converter:
                try:
                    field.validator(instance, field, arguments[field.alias])
                except (ValueError, TypeError) as error:
                    yield keys[field.alias], error
                except Exception:
                    continue  # It may need a hidden field, which this instance lacks.


@attrs.frozen(slots=False, eq=False)
class Reference(Shape):
    """A type that contains itself, and so stands under ``$defs``."""

    name: str
    definitions: Mapping[str, Shape]

    @property
    def schema(self) -> Schema:
        return {"$ref": f"#/$defs/{self.name}"}

    def _loader(self) -> Loader:
        target = self.definitions[self.name]
        return lambda value: target.load(value)

    def parts(self, value: Any) -> Iterable[Part]:
        return self.definitions[self.name].parts(value)

    def validator_errors(self, value: Any) -> Iterable[tuple[str, Exception]]:
        return self.definitions[self.name].validator_errors(value)


_attempts: contextvars.ContextVar[dict[tuple[int, int], tuple[bool, Any]] | None]
_attempts = contextvars.ContextVar("attempts", default=None)


@attrs.frozen(slots=False, eq=False)
class UnionShape(Shape):
    """The first of its members that accepts a value decodes it."""

    members: Sequence[Shape]

    @functools.cached_property
    def schema(self) -> Schema:
        schemas = [member.schema for member in self.members]
        others = [schema for schema in schemas if schema != {"type": "null"}]
        if all(isinstance(member, Scalar) for member in self.members):
            return {"type": list(dict.fromkeys(schema["type"] for schema in schemas))}
        if len(others) == 1 and others[0].get("type") in _SCALARS and "const" not in others[0]:
            nullable = {**others[0], "type": [others[0]["type"], "null"]}
            if not nullable.keys() & {"anyOf", "oneOf", "not"}:
                enum = {"enum": [*nullable["enum"], None]} if "enum" in nullable else {}
                return {**nullable, **enum}
        return {"anyOf": schemas}

    def _loader(self) -> Loader:
        if optional := self._optional():
            load = optional.load
            return lambda value: None if value is None else load(value)
        # An integer should stay one, wherever `int` stands in the union.
        ranked = sorted(self.members, key=lambda member: member.schema.get("type") != "integer")
        by_tag = self._by_tag()
        first_match = functools.partial(_load_first_match, [member.load for member in ranked])

        def load_union(value: Any) -> Any:
            if by_tag is not None and type(value) is dict:
                return by_tag(value)
            if type(value) is dict or type(value) is list:
                return _once(id(self), value, first_match)
            return first_match(value)

        return load_union

    def passthrough(self) -> Passthrough:
        inner = optional.passthrough() if (optional := self._optional()) else {}
        return {**inner, type(None): ()} if inner else {}

    def _optional(self) -> Shape | None:
        """The ``T`` of ``T | None``, if that is all there is to this union."""
        others = [member for member in self.members if not is_null(member)]
        return others[0] if len(others) == 1 else None

    def _by_tag(self) -> Callable[[Any], Any] | None:
        """A decoder that goes straight to the class that a ``Literal`` field names."""
        cores = [unwrap(member) for member in self.members]
        records = [shape for shape in cores if not isinstance(shape, Scalar | Choice)]
        if not records or not all(isinstance(shape, RecordShape) for shape in records):
            return None
        tags: dict[str, list[tuple[Any, Loader]]] = {}
        counts: dict[str, int] = {}
        for outer, record in zip(self.members, cores, strict=True):
            for member in record.members if isinstance(record, RecordShape) else ():
                if isinstance(choice := unwrap(member.shape), Choice) and member.required:
                    tags.setdefault(member.key, []).extend(
                        (v, outer.load) for v, _ in choice.options
                    )
                    counts[member.key] = counts.get(member.key, 0) + 1
        for key, options in tags.items():
            table = {value: load for value, load in options if type(value) is str}
            if counts[key] == len(records) and len(table) == len(options):
                return functools.partial(_load_tagged, key, table)
        return None

    def prose_bounds(self) -> list[str]:
        merged = "anyOf" not in self.schema
        return [bound for member in self.members if merged for bound in member.prose_bounds()]

    def refusing_member(self, value: Any) -> Shape | None:
        """The member that fits a value's form and refuses it all the same."""
        for member in self.members:
            try:
                member.load(value)
            except Mismatch:
                continue
            except Exception:
                return member
        return None

    def parts(self, value: Any) -> Iterable[Part]:
        return member.parts(value) if (member := self.refusing_member(value)) else ()

    def validator_errors(self, value: Any) -> Iterable[tuple[str, Exception]]:
        return member.validator_errors(value) if (member := self.refusing_member(value)) else ()


_SCALARS = ("string", "integer", "number", "boolean")


def unwrap(shape: Shape) -> Shape:
    """A shape without its refinements and references."""
    while True:
        if isinstance(shape, Refined):
            shape = shape.inner
        elif isinstance(shape, Reference) and shape.name in shape.definitions:
            shape = shape.definitions[shape.name]
        else:
            return shape


def is_null(shape: Shape) -> bool:
    return isinstance(shape, Scalar) and shape.type == "null"


def is_hashable(shape: Shape, seen: frozenset[Shape] = frozenset()) -> bool:
    """Whether everything that a shape decodes can be an item of a set."""
    if isinstance(shape, Refined) and shape.cls:
        return shape.cls.__hash__ is not None
    parts: Iterable[Shape]
    match shape:
        case _ if shape in seen:
            return True
        case Refined():
            parts = [shape.inner]
        case Reference():
            parts = [shape.definitions[shape.name]]
        case UnionShape():
            parts = shape.members
        case TupleShape():
            parts = shape.items
        case ListShape() if shape.container in (tuple, frozenset):
            parts = [shape.item]
        case RecordShape() if shape.cls.__hash__ is not None:
            parts = [member.shape for member in shape.members]
        case _:
            return isinstance(shape, Scalar | Choice)
    return all(is_hashable(part, seen | {shape}) for part in parts)


def _load_tagged(key: str, table: Mapping[str, Loader], value: dict[str, Any]) -> Any:
    tag = value.get(key)
    if type(tag) is not str or tag not in table:
        raise Mismatch
    return table[tag](value)


def _load_first_match(loaders: Sequence[Loader], value: Any) -> Any:
    refusal: Exception | None = None
    for load in loaders:
        try:
            return load(value)
        except Mismatch:
            continue
        except (ValueError, TypeError) as error:
            refusal = refusal or error
    raise refusal or Mismatch


def _once(union: int, value: Any, load: Callable[[Any], Any]) -> Any:
    """Try a union on a value only once: unions in unions would take exponential time."""
    attempts = _attempts.get()
    if attempts is None:
        token = _attempts.set({})
        try:
            return load(value)
        finally:
            _attempts.reset(token)
    key = union, id(value)
    if key not in attempts:
        try:
            attempts[key] = True, load(value)
        except (Mismatch, ValueError, TypeError) as error:
            attempts[key] = False, error
    succeeded, outcome = attempts[key]
    if succeeded:
        return outcome
    raise outcome
