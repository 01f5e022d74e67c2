"""Shapes: for each kind of type, a schema and a decoder that accept the same values."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from .._schema.values import (
    Numeral,
    Schema,
    equality_key,
    first_repeat,
    type_name,
    without_numerals,
)
from .refusals import REFUSALS, Fault, Refusal, add_faults

if TYPE_CHECKING:
    from .._schema.validator import Validator

Loader = Callable[[Any], Any]
"""Decodes a JSON value, or raises `Mismatch` or one of `REFUSALS`."""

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

    def list_loader(self, load: Loader) -> Loader:
        """A decoder for a list of these that is quicker than `load`, or else `load` itself."""
        return load

    def prose_bounds(self) -> list[str]:
        """The sentences that the schema's description must keep."""
        return []

    def children(self) -> Iterable["Shape"]:
        """The shapes that this one is made of."""
        return ()

    def walk(self) -> Iterator["Shape"]:
        """This shape and all those beneath it, each once."""
        seen, pending = {self}, [self]
        while pending:
            yield (shape := pending.pop())
            pending += (unseen := set(shape.children()) - seen)
            seen |= unseen

    def has_user_code(self) -> bool:
        """Whether this shape itself calls a function of the programmer's, such as a validator."""
        return False

    def has_foreign_rules(self) -> bool:
        """Whether this shape itself has rules that were declared in another library's way."""
        return False

    @functools.cached_property
    def runs_user_code(self) -> bool:
        """Whether `load` may be given only what `structure` accepts, and each value only once."""
        return any(shape.has_user_code() for shape in self.walk())

    @functools.cached_property
    def structure(self) -> "Shape":
        """A shape that accepts what the schema does, and runs none of the programmer's code."""
        return self._structure()

    def _structure(self) -> "Shape":
        return self

    def check_and_load(self, value: Any) -> Any:
        """Decode a value that may not fit the schema."""
        if self.runs_user_code:
            self.structure.load(value)
        return self.load(value)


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
        user_code: Whether `convert` or one of `validators` is the programmer's.
        foreign: Whether rules of another library were applied to `inner`.
    """

    inner: Shape
    keywords: Mapping[str, Any] = attrs.field(factory=dict)
    checks: Sequence[Check] = ()
    convert: Callable[[Any], Any] | None = None
    validators: Sequence[Check] = ()
    cls: type | None = None
    bounds: Sequence[str] = ()
    user_code: bool = False
    foreign: bool = False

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

    def children(self) -> Iterable[Shape]:
        return [self.inner]

    def has_user_code(self) -> bool:
        return self.user_code

    def has_foreign_rules(self) -> bool:
        return self.foreign

    def _structure(self) -> Shape:
        return Refined(self.inner.structure, self.keywords, self.checks)


@attrs.frozen(slots=False, eq=False)
class Validated(Shape):
    """A type with a schema from elsewhere, which only the validator can enforce.

    Attributes:
        original: The schema, with the definitions that it refers to.
        embedded: The same schema as a part of the tool's, which holds its definitions.
    """

    original: Schema
    embedded: Schema

    @property
    def schema(self) -> Schema:
        return self.embedded

    @functools.cached_property
    def new_validator(self) -> Callable[[], "Validator"]:
        from .._schema.compiled import CompiledSchema
        from .._schema.validator import Validator

        return functools.partial(Validator, CompiledSchema(self.original, trusted=True))

    def _loader(self) -> Loader:
        def load(value: Any) -> Any:
            load_anything(value)
            validator = self.new_validator()
            if not validator.is_valid(validator.schema.root, value):
                raise Mismatch
            return without_numerals(value, validator.integers)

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
            items = _load_items(itertools.repeat(load_item), value)
            if container is list:
                return items
            if len(collection := container(items)) < len(items):
                raise Mismatch if first_repeat(value) else ValueError("two items mean the same")
            return collection

        return self.item.list_loader(load) if container is list else load

    def children(self) -> Iterable[Shape]:
        return [self.item]

    def _structure(self) -> Shape:
        return ListShape(self.item.structure, list)


def _load_items(loaders: Iterable[Loader], values: list[Any]) -> list[Any]:
    items: list[Any] = []
    faults: list[Fault] = []
    for load, value in zip(loaders, values):  # noqa: B905
        try:
            items.append(load(value))
        except REFUSALS as error:
            add_faults(faults, len(items), error)
            items.append(None)
    if faults:
        raise Refusal(faults)
    return items


@attrs.frozen(slots=False, eq=False)
class TupleShape(Shape):
    """A tuple of fixed length.

    Attributes:
        optional: How many of the last items may be left out.
    """

    items: Sequence[Shape]
    optional: int = 0

    @property
    def schema(self) -> Schema:
        items = [item.schema for item in self.items]
        size = {"minItems": len(items) - self.optional, "maxItems": len(items)}
        # Every provider takes `items`, and few take `prefixItems`.
        if all(item == items[0] for item in items):
            return {"type": "array", "items": items[0] if items else {}, **size}
        return {"type": "array", "prefixItems": items, **size}

    def _loader(self) -> Loader:
        loaders = [item.load for item in self.items]
        lengths = range(len(loaders) - self.optional, len(loaders) + 1)

        def load(value: Any) -> Any:
            if type(value) is not list or len(value) not in lengths:
                raise Mismatch
            return tuple(_load_items(loaders, value))

        return load

    def children(self) -> Iterable[Shape]:
        return self.items

    def _structure(self) -> Shape:
        return TupleShape([item.structure for item in self.items], self.optional)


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
            table = {}
            faults: list[Fault] = []
            for key, item in value.items():
                try:
                    table[load_key(key)] = load_item(item)
                except REFUSALS as error:
                    add_faults(faults, key, error)
            if faults:
                raise Refusal(faults)
            if len(table) < len(value):
                raise ValueError("two of the keys mean the same")
            return table

        return load

    def children(self) -> Iterable[Shape]:
        return [self.key, self.item]

    def _structure(self) -> Shape:
        return DictShape(self.key.structure, self.item.structure)
