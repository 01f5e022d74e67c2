"""Shapes: for each kind of type, a schema and a decoder that accept the same values."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs

from .._schema.values import (
    Numeral,
    Schema,
    equality_key,
    first_repeat,
    type_name,
    without_numerals,
)

Loader = Callable[[Any], Any]
"""Decodes a JSON value, or raises `Mismatch`."""

Part = tuple[str | int, "Shape", Any]
Check = Callable[[Any], object]
Passthrough = Mapping[type, Sequence[Check]]
"""For each class of JSON value that decodes to itself, the checks that it must pass."""


class Mismatch(Exception):
    """The value does not fit the schema. The validator says how."""


@attrs.frozen(slots=False, eq=False)
class Shape:
    """What a type looks like in JSON, and how it is decoded."""

    @property
    def schema(self) -> Schema:
        raise NotImplementedError

    def _loader(self) -> Loader:
        raise NotImplementedError

    @functools.cached_property
    def load(self) -> Loader:
        """The decoder, built at first use: most tools of a large toolkit are never called."""
        return self._loader()

    def passthrough(self) -> Passthrough:
        """The classes of value that need no decoding, each with all that `load` would check."""
        return {}

    def prose_bounds(self) -> list[str]:
        """The sentences that the schema's description must keep."""
        return []

    def parts(self, value: Any) -> Iterable[Part]:
        """The values inside one that the schema accepts, each with its key and shape."""
        return ()

    def validator_errors(self, value: Any) -> Iterable[tuple[str, Exception]]:
        """For a value whose parts are all valid, the keys that are refused, and why."""
        return ()


def _exactly(cls: type) -> Loader:
    def load(value: Any) -> Any:
        if type(value) is not cls:
            raise Mismatch
        return value

    return load


def _load_integer(value: Any) -> int:
    if type(value) is int:
        return value
    # A plain float may have been rounded; the exact parser gives a numeral instead.
    if type(value) is Numeral and value.whole is not None:
        return value.whole
    raise Mismatch


def _load_number(value: Any) -> float:
    if type(value) is float and math.isfinite(value):
        return value
    if type(value) is not int and type(value) is not Numeral:
        raise Mismatch
    try:
        return float(value)
    except OverflowError:
        raise ValueError("this number is too large") from None


_SCALAR_LOADERS = {
    "string": _exactly(str),
    "integer": _load_integer,
    "number": _load_number,
    "boolean": _exactly(bool),
    "null": _exactly(type(None)),
}


_PASSTHROUGH_SCALARS: dict[str, Passthrough] = {
    "string": {str: ()},
    "integer": {int: ()},
    "number": {float: (math.isfinite,)},
    "boolean": {bool: ()},
    "null": {type(None): ()},
}


@attrs.frozen(slots=False, eq=False)
class Scalar(Shape):
    type: str

    @property
    def schema(self) -> Schema:
        return {"type": self.type}

    def _loader(self) -> Loader:
        return _SCALAR_LOADERS[self.type]

    def passthrough(self) -> Passthrough:
        return _PASSTHROUGH_SCALARS[self.type]


def load_anything(value: Any) -> Any:
    if type(value) is dict:
        return {key: load_anything(item) for key, item in value.items()}
    if type(value) is list:
        return [load_anything(item) for item in value]
    return _load_number(value) if isinstance(value, float) else value


class Anything(Shape):
    @property
    def schema(self) -> Schema:
        return {}

    def _loader(self) -> Loader:
        return load_anything


@attrs.frozen(slots=False, eq=False)
class Choice(Shape):
    """One of a few values, each given as its JSON and what that decodes to."""

    options: Sequence[tuple[Any, Any]]

    @property
    def schema(self) -> Schema:
        values = [value for value, _ in self.options]
        types = list(dict.fromkeys(map(type_name, values)))
        if "number" in types and "integer" in types:
            types.remove("integer")
        return {"type": types[0] if len(types) == 1 else types, "enum": values}

    def _loader(self) -> Loader:
        table = {equality_key(value): decoded for value, decoded in self.options}

        def load(value: Any) -> Any:
            if type(value) is float and value.is_integer():
                raise Mismatch  # It may have been rounded.
            try:
                return table[value if type(value) is str else equality_key(value)]
            except KeyError:
                raise Mismatch from None

        return load

    def passthrough(self) -> Passthrough:
        texts = {value: decoded for value, decoded in self.options if type(value) is str}
        if texts and all(type(decoded) is str and decoded == v for v, decoded in texts.items()):
            return {str: (frozenset(texts).__contains__,)}
        return {}


@attrs.frozen(slots=False, eq=False)
class Refined(Shape):
    """Another shape, with more keywords and the checks that enforce them.

    Attributes:
        checks: Predicates on the JSON value, which say what `keywords` say.
        convert: Applied to what `inner` decodes.
        validators: Given the result. They raise `ValueError` for what no keyword can say.
        cls: What `convert` makes.
        bounds: What `validators` ask, in sentences for the description.
    """

    inner: Shape
    keywords: Mapping[str, Any] = attrs.field(factory=dict)
    checks: Sequence[Check] = ()
    convert: Callable[[Any], Any] | None = None
    validators: Sequence[Check] = ()
    cls: type | None = None
    bounds: Sequence[str] = ()

    @property
    def schema(self) -> Schema:
        schema = {**self.inner.schema, **self.keywords}
        description = schema.get("description", "")
        if missing := [bound for bound in self.prose_bounds() if bound not in description]:
            schema["description"] = " ".join(
                [f"{description.rstrip('.')}."] * bool(description) + missing
            )
        return schema

    def prose_bounds(self) -> list[str]:
        return [*self.inner.prose_bounds(), *self.bounds]

    def _loader(self) -> Loader:
        inner, checks, convert, validators = (
            self.inner.load,
            self.checks,
            self.convert,
            self.validators,
        )

        def load(value: Any) -> Any:
            decoded = inner(value)
            for check in checks:
                if not check(value):
                    raise Mismatch
            if convert is not None:
                decoded = convert(decoded)
            for validate in validators:
                validate(decoded)
            return decoded

        return load if checks or convert or validators else inner

    def passthrough(self) -> Passthrough:
        inner = {} if self.convert or self.validators else self.inner.passthrough()
        return {cls: (*checks, *self.checks) for cls, checks in inner.items()}

    def parts(self, value: Any) -> Iterable[Part]:
        return self.inner.parts(value)

    def validator_errors(self, value: Any) -> Iterable[tuple[str, Exception]]:
        return self.inner.validator_errors(value)


@attrs.frozen(slots=False, eq=False)
class Registered(Shape):
    """A type with a schema of the user's own, which only the validator can enforce."""

    declared: Schema
    convert: Callable[[Any], Any]

    @property
    def schema(self) -> Schema:
        return self.declared

    def _loader(self) -> Loader:
        from .._schema.compiled import CompiledSchema
        from .._schema.validator import Validator

        compiled = CompiledSchema(self.declared, trusted=True)

        def load(value: Any) -> Any:
            load_anything(value)
            validator = Validator(compiled)
            if not validator.is_valid(compiled.root, value):
                raise Mismatch
            return self.convert(without_numerals(value, validator.integers))

        return load


@attrs.frozen(slots=False, eq=False)
class ListShape(Shape):
    """A list, a set or a tuple of any length."""

    item: Shape
    container: type

    @property
    def schema(self) -> Schema:
        return {"type": "array", "items": self.item.schema}

    def _loader(self) -> Loader:
        load_item, container = self.item.load, self.container

        def load(value: Any) -> Any:
            if type(value) is not list:
                raise Mismatch
            items = [load_item(item) for item in value]
            if container is list:
                return items
            if len(collection := container(items)) < len(items):
                raise Mismatch if first_repeat(value) else ValueError("two items mean the same")
            return collection

        return load

    def parts(self, value: Any) -> Iterable[Part]:
        return ((position, self.item, item) for position, item in enumerate(value))


@attrs.frozen(slots=False, eq=False)
class TupleShape(Shape):
    """A tuple of fixed length."""

    items: Sequence[Shape]

    @property
    def schema(self) -> Schema:
        items = [item.schema for item in self.items]
        size = {"minItems": len(items), "maxItems": len(items)}
        # Every provider takes `items`, and few take `prefixItems`.
        if all(item == items[0] for item in items):
            return {"type": "array", "items": items[0] if items else {}, **size}
        return {"type": "array", "prefixItems": items, **size}

    def _loader(self) -> Loader:
        loaders = [item.load for item in self.items]

        def load(value: Any) -> Any:
            if type(value) is not list or len(value) != len(loaders):
                raise Mismatch
            return tuple([load(item) for load, item in zip(loaders, value, strict=True)])

        return load

    def parts(self, value: Any) -> Iterable[Part]:
        return zip(range(len(value)), self.items, value, strict=False)


@attrs.frozen(slots=False, eq=False)
class DictShape(Shape):
    """A dict."""

    key: Shape
    item: Shape

    @property
    def schema(self) -> Schema:
        schema = {"type": "object", "additionalProperties": self.item.schema or True}
        names = {word: rule for word, rule in self.key.schema.items() if word != "type"}
        return {**schema, "propertyNames": names} if names else schema

    def _loader(self) -> Loader:
        load_key, load_item = self.key.load, self.item.load

        def load(value: Any) -> Any:
            if type(value) is not dict:
                raise Mismatch
            table = {load_key(key): load_item(item) for key, item in value.items()}
            if len(table) < len(value):
                raise ValueError("two of the keys mean the same")
            return table

        return load

    def parts(self, value: Any) -> Iterable[Part]:
        for key, item in value.items():
            yield from ((key, self.key, key), (key, self.item, item))
