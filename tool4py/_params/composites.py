"""The shapes of classes, of unions, and of types that contain themselves."""

import contextvars
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs

from .._schema.values import Schema
from .fast_path import fast_list_loader, fast_loader
from .refusals import REFUSALS, Fault, Refusal, add_faults, constructor_faults
from .shapes import (
    Choice,
    ListShape,
    Loader,
    Mismatch,
    Passthrough,
    Refined,
    Scalar,
    Shape,
    TupleShape,
    Validated,
)
from .structs import constructor_runs_user_code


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

    def load_with(self, value: Any, hidden: Mapping[str, object]) -> Any:
        """Decode, with more arguments for the constructor."""
        return self._construct(**self._load_arguments(value), **hidden)

    @functools.cached_property
    def _load_arguments(self) -> Loader:
        return self._build(dict, dict)

    def _loader(self) -> Loader:
        return self._build(self.cls, self._construct)

    @functools.cached_property
    def _construct(self) -> Callable[..., Any]:
        """The class's constructor, with errors that say which field they are about."""

        def construct(**arguments: Any) -> Any:
            try:
                return self.cls(**arguments)
            except REFUSALS as error:
                keys = {m.argument: m.key for m in self.members if m.argument in arguments}
                raise Refusal(constructor_faults(self.cls, keys, error)) from error

        return construct if self.has_user_code() else self.cls

    @functools.cached_property
    def _member_loaders(self) -> dict[str, tuple[str, Loader]]:
        """The constructor argument and the decoder for each key."""
        return {member.key: (member.argument, member.shape.load) for member in self.members}

    def _build(self, cls: type, construct: Callable[..., Any]) -> Loader:
        order = [member.key for member in self.members]
        allowed = frozenset(order)
        required = frozenset(member.key for member in self.members if member.required)

        def load(value: Any) -> Any:
            if type(value) is not dict or not required <= value.keys() <= allowed:
                raise Mismatch
            loaders, arguments = self._member_loaders, {}
            faults: list[Fault] = []
            for key, item in value.items():
                argument, load_member = loaders[key]
                try:
                    arguments[argument] = load_member(item)
                except REFUSALS as error:
                    add_faults(faults, key, error)
            if faults:
                raise Refusal(sorted(faults, key=lambda fault: order.index(str(fault[0][0]))))
            return construct(**arguments)

        if not all(self._passthrough.values()):
            return load
        return fast_loader(cls, construct, self._passthrough, required, load)

    def list_loader(self, load: Loader) -> Loader:
        if not all(self._passthrough.values()):
            return load
        required = {member.key for member in self.members if member.required}
        return fast_list_loader(self.cls, self._passthrough, required, load)

    @functools.cached_property
    def _passthrough(self) -> dict[str, Passthrough]:
        return {m.key: m.shape.passthrough() if m.key == m.argument else {} for m in self.members}

    def children(self) -> Iterable[Shape]:
        return [member.shape for member in self.members]

    def has_user_code(self) -> bool:
        return constructor_runs_user_code(self.cls)

    def _structure(self) -> Shape:
        members = [Member(m.key, m.key, m.shape.structure, m.required) for m in self.members]
        return RecordShape(dict, members)


@attrs.frozen(slots=False, eq=False)
class Reference(Shape):
    """A type that contains itself, and so stands under ``$defs``.

    Attributes:
        to_structure: Whether it stands for the definition's `structure`.
    """

    name: str
    definitions: Mapping[str, Shape]
    to_structure: bool = False

    @property
    def schema(self) -> Schema:
        return {"$ref": f"#/$defs/{self.name}"}

    @property
    def target(self) -> Shape:
        """The definition. It raises `KeyError` while that is still being compiled."""
        definition = self.definitions[self.name]
        return definition.structure if self.to_structure else definition

    def _loader(self) -> Loader:
        target = self.target
        return lambda value: target.load(value)

    def children(self) -> Iterable[Shape]:
        return [self.target] if self.name in self.definitions else []

    def _structure(self) -> Shape:
        return Reference(self.name, self.definitions, to_structure=True)


_attempts: contextvars.ContextVar[dict[tuple[int, int], tuple[bool, Any]] | None]
_attempts = contextvars.ContextVar("attempts", default=None)


@attrs.frozen(slots=False, eq=False)
class UnionShape(Shape):
    """The first of its members that accepts a value decodes it."""

    members: Sequence[Shape]

    @functools.cached_property
    def schema(self) -> Schema:
        schemas = [member.schema for member in self.members]
        if all(isinstance(member, Scalar) for member in self.members):
            return {"type": list(dict.fromkeys(schema["type"] for schema in schemas))}
        return any_of(schemas)

    def _loader(self) -> Loader:
        if optional := self._optional():
            load = optional.load
            return lambda value: None if value is None else load(value)
        # An integer should stay one, wherever `int` stands in the union.
        ranked = sorted(self.members, key=lambda member: member.schema.get("type") != "integer")
        by_tag = self._by_tag()
        loaders = [m.check_and_load if m.runs_user_code else m.load for m in ranked]
        first_match = functools.partial(_load_first_match, loaders)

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

    def children(self) -> Iterable[Shape]:
        return self.members

    def _structure(self) -> Shape:
        return UnionShape([member.structure for member in self.members])


_SCALARS = ("string", "integer", "number", "boolean")


def any_of(schemas: list[Schema]) -> Schema:
    """The schema of a union. An optional scalar is written with a list of types, to save tokens."""
    others = [schema for schema in schemas if schema != {"type": "null"}]
    if len(others) == 1 < len(schemas) and others[0].get("type") in _SCALARS:
        nullable = {**others[0], "type": [others[0]["type"], "null"]}
        if not nullable.keys() & {"anyOf", "oneOf", "not", "const"}:
            enum = {"enum": [*nullable["enum"], None]} if "enum" in nullable else {}
            return {**nullable, **enum}
    return {"anyOf": schemas}


def unwrap(shape: Shape) -> Shape:
    """A shape without its refinements and references."""
    while True:
        if isinstance(shape, Refined):
            shape = shape.inner
        elif isinstance(shape, Reference) and shape.name in shape.definitions:
            shape = shape.target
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
            parts = [shape.target]
        case UnionShape():
            parts = shape.members
        case TupleShape():
            parts = shape.items
        case ListShape() if shape.container in (tuple, frozenset):
            parts = [shape.item]
        case RecordShape() if shape.cls.__hash__ is not None:
            parts = [member.shape for member in shape.members]
        case Validated():
            return shape.schema.get("type") not in ("object", "array")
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
        except REFUSALS as error:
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
        except (Mismatch, *REFUSALS) as error:
            attempts[key] = False, error
    succeeded, outcome = attempts[key]
    if succeeded:
        return outcome
    raise outcome
