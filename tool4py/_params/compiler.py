"""The schema compiler: from an annotation to its shape."""

import collections.abc
import contextlib
import enum
import inspect
import itertools
import re
import types
import typing
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import attrs

from .._errors import DefinitionError
from .._schema.embedding import embed, has_references
from .._schema.references import DEFS
from .._schema.values import Schema
from .annotated import (
    WHOLE_FIELD,
    checked_declarations,
    is_for_pydantic,
    value_type,
    with_user_code,
    without_declarations,
)
from .base import VALIDATED_LATER
from .composites import Member, RecordShape, Reference, UnionShape, is_hashable
from .constraints import DeclarationError, constrain
from .defaults import DeferredChecks, dump_checked, shown_default
from .dumping import dump, dump_public
from .fields import (
    Spec,
    declarations,
    declared_spec,
    spec_of,
)
from .foreign_rules import apply_foreign_rules, apply_metadata, state_validators
from .hints import Scope, is_alias, is_named_tuple, is_union, scope_of, substitute
from .leaves import LEAVES, REGISTERED
from .libraries import is_model, is_pydantic_dataclass, is_pydantic_type
from .libraries.metadata import Metadata, read_metadata, split_for_pydantic
from .shapes import (
    Anything,
    Choice,
    DictShape,
    ListShape,
    Refined,
    Scalar,
    Shape,
    TupleShape,
    Validated,
)
from .structs import Field, fields_of, is_record, is_typed_dict, unfilled_arguments

_SCALARS = {
    str: Scalar("string"),
    int: Scalar("integer"),
    float: Scalar("number"),
    bool: Scalar("boolean"),
    type(None): Scalar("null"),
}
_CONTAINERS: dict[Any, type] = {
    list: list,
    set: set,
    frozenset: frozenset,
    collections.abc.Sequence: list,
    collections.abc.MutableSequence: list,
    collections.abc.Collection: list,
    collections.abc.Iterable: list,
    collections.abc.Set: frozenset,
    collections.abc.MutableSet: set,
}
_MAPPINGS = (dict, collections.abc.Mapping, collections.abc.MutableMapping)
_MAX_NESTING = 40


class Compiler:
    """Compiles one root type, and gathers the ``$defs`` that it needs.

    Args:
        output: Describe what `dump` makes of a type, which is never decoded.

    Attributes:
        records: The classes that the decoders build, with the attributes that they fill.
        warnings: A sentence for each declaration that cannot be honoured.
    """

    def __init__(self, *, output: bool = False) -> None:
        self._output = output
        self._definitions: dict[str, Shape] = {}
        self._embedded: dict[str, Schema] = {}
        self._done: list[tuple[Any, Shape]] = []
        self._open: list[tuple[Any, list[Reference]]] = []
        self._names: set[str] = set()
        self._where = ""
        self._owner: Any = None
        self._validated_later = False
        self._checks: DeferredChecks = []
        self.records: dict[type, list[str]] = {}
        self.warnings: list[str] = []

    def warn(self, message: str, where: str = "") -> None:
        """Note a declaration that cannot be honoured, by default on the field being compiled."""
        if (sentence := f"{where or self._where}: {message}.") not in self.warnings:
            self.warnings.append(sentence)

    def finish(self, root: Shape) -> Schema:
        """Run the checks that had to wait for every definition, and give the whole schema."""
        for check in self._checks:
            check()
        definitions = {name: shape.schema for name, shape in self._definitions.items()}
        definitions |= self._embedded
        schema = root.schema
        if schema.keys() == {"$ref"}:
            schema = definitions[schema["$ref"].removeprefix(DEFS)]
        return {**schema, "$defs": definitions} if definitions else schema

    def embed(self, schema: Schema) -> Schema:
        """A schema from elsewhere as a part of this one, which takes over its definitions."""
        # pydantic puts a module's path before a name that is taken, and a bundle renames modules.
        part, definitions = embed(
            schema, lambda name: self._new_name(re.sub(r"^.*__(?=[A-Za-z])", "", name))
        )
        self._embedded |= definitions
        return dict(part)

    def shape(self, hint: Any, scope: Scope) -> Shape:
        """The shape of an evaluated annotation."""
        for applies, build in _SHAPES:
            if applies(hint):
                return build(self, hint, scope)
        raise DeclarationError(
            f"the type {_name(hint)} is not supported; use a supported type, or add this one with "
            "register_type()"
        )

    def record(self, hint: Any, fields: Collection[Field]) -> RecordShape:
        """The shape of a class that has these fields."""
        cls = get_origin(hint) or hint
        members = self._members(hint, [field for field in fields if field.argument or self._output])
        keys = [member.key for member in members]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise DefinitionError(
                f"{cls.__qualname__} has two fields whose JSON key is {repeated[0]!r}; "
                "rename one, or give it another key with param(name=...)"
            )
        if not self._output and (missing := unfilled_arguments(cls)):
            raise DefinitionError(
                f"{cls.__qualname__}.{missing[0]}: the constructor requires this argument, "
                "but it is not a field; make it a field, or give it a default"
            )
        if (
            attrs.has(cls)
            and hasattr(cls, "__post_init__")
            and not hasattr(cls, "__attrs_post_init__")
        ):
            message = "attrs never runs this method; rename it to __attrs_post_init__"
            self.warn(message, f"{cls.__qualname__}.__post_init__")
        if not is_typed_dict(cls):
            self.records[cls] = [field.name for field in fields if field.argument]
        return RecordShape(cls, members, closed=not self._output)

    def _members(self, hint: Any, fields: Collection[Field]) -> list[Member]:
        cls = get_origin(hint) or hint
        outer = self._owner, self._validated_later
        self._owner = hint
        # pydantic looks inside a dict or a tuple again, but takes an instance as it is.
        if not issubclass(cls, dict | tuple):
            self._validated_later = is_pydantic_dataclass(cls) or VALIDATED_LATER in vars(cls)
        members = [self._member(cls, field) for field in fields]
        self._owner, self._validated_later = outer
        return members

    def _member(self, cls: type, field: Field) -> Member:
        outer, where = self._where, f"{cls.__qualname__}.{field.name}"
        self._where = where
        spec = field.spec
        try:
            if field.error is not None:
                raise DeclarationError(
                    f"its annotation cannot be evaluated ({field.error}); define or import the "
                    "name at run time, where the class can see it"
                )
            if spec.hidden:
                raise DeclarationError(
                    "a secret or injected field cannot be in a nested class; "
                    "move it to the tool's own parameter class"
                )
            if spec.required is not None and spec.required != field.required:
                raise DeclarationError(
                    f"required={spec.required} contradicts the field, which is required unless it "
                    "has a default; remove required=, or change the default"
                )
            shape = self._declared(self.shape(value_type(field), field.scope), spec, where)
            if not self._output:
                shape = self._as_argument(cls, field, shape)
        except DeclarationError as error:
            raise DefinitionError(f"{where}: {error}") from None
        self._where = outer
        return Member(field.key, field.argument or field.name, shape, field.required)

    def _as_argument(self, cls: type, field: Field, shape: Shape) -> Shape:
        """Add what bears only on a value that the model sends: more rules, and the default."""
        spec = field.spec
        for warning in spec.warnings:
            self.warn(warning)
        if spec.foreign_required is True and not field.required:
            self.warn("the metadata says that it is required, but it has a default; remove one")
        if spec.foreign_required is False and field.required:
            self.warn(
                "the metadata says that it is not required, but it has no default; give it one, "
                "or in a ToolParam add `| None` to the type"
            )
        shape = apply_foreign_rules(shape, spec.foreign_rules, self.warn)
        unstated = with_user_code(shape, field.in_decoder, field.name)
        default = shown_default(cls, field, unstated, self._where, self._checks, self.warn)
        if field.validator_rules:
            shape = state_validators(shape, field.validator_rules)
        shape = with_user_code(shape, field.in_decoder, field.name)
        return shape if default is None else Refined(shape, {"default": default})

    def _declared(self, shape: Shape, spec: Spec, where: str) -> Shape:
        """Apply a declaration's rules, description and examples."""
        shape = constrain(shape, spec.rules)
        keywords: Schema = {}
        if spec.description:
            keywords["description"] = spec.description
        if spec.examples:
            keywords["examples"] = [
                dump_checked(shape, example, where, "example", self._checks)
                for example in spec.examples
            ]
        return Refined(shape, keywords) if keywords else shape

    def _named(self, hint: Any, build: Callable[[], Shape]) -> Shape:
        """Compile a class or an alias once, and under ``$defs`` if it leads back to itself."""
        for known, shape in self._done:
            if known == hint:
                return shape
        for known, references in self._open:
            if known == hint:
                if not references:
                    name = self._new_name((get_origin(hint) or hint).__name__)
                    references.append(Reference(name, self._definitions))
                return references[0]
        if len(self._open) > _MAX_NESTING:
            raise DeclarationError(
                f"the type {_name(get_origin(hint) or hint)} is nested more than {_MAX_NESTING} "
                "levels deep; a generic type that contains itself must keep its type arguments"
            )
        self._open.append((hint, []))
        shape = build()
        if references := self._open.pop()[1]:
            self._definitions[references[0].name] = shape
            shape = references[0]
        self._done.append((hint, shape))
        return shape

    def _new_name(self, wanted: str) -> str:
        stem = re.sub(r"\W", "_", wanted, flags=re.ASCII)
        candidates = itertools.chain([stem], (f"{stem}{n}" for n in itertools.count(2)))
        name = next(name for name in candidates if name not in self._names)
        self._names.add(name)
        return name

    def _nested(self, hint: Any, scope: Scope) -> Shape:
        def build() -> Shape:
            fields = [f for f in fields_of(hint, scope) if not (self._output and f.spec.hidden)]
            record = self.record(hint, fields)
            text = _docstring(record.cls)
            return Refined(record, {"description": text}) if text else record

        return self._named(hint, build)

    def _alias(self, hint: Any, scope: Scope) -> Shape:
        alias = get_origin(hint) or hint
        scope = scope_of(alias, scope)
        try:
            value = scope.evaluate(alias.__value__, alias)
        except NameError as error:
            raise DeclarationError(
                f"the alias {alias.__name__} cannot be evaluated ({error}); define or import "
                "the name at run time, where the alias can see it"
            ) from None
        variables = dict(zip(alias.__type_params__, get_args(hint), strict=False))
        return self._named(hint, lambda: self.shape(substitute(value, variables), scope))

    def _forward(self, hint: Any, scope: Scope) -> Shape:
        """A name that `typing` leaves as text, because its alias contains itself."""
        name = getattr(hint, "__forward_arg__", hint)
        key = types.SimpleNamespace(__name__=name, module=scope.globals.get("__name__"))
        return self._named(key, lambda: self.shape(scope.evaluate(name), scope))

    def _annotated(self, hint: Any, scope: Scope) -> Shape:
        spec = declared_spec(hint)
        if spec.hidden or spec.name:
            raise DeclarationError(
                "name=, secret= and injected() apply to a whole field, not to a part of its type; "
                "move them to the field's own declaration"
            )
        inner, *extras = get_args(checked_declarations(hint))
        inner = without_declarations(inner) if declarations(inner) else inner
        shape, metadata = self._with_metadata(inner, [e for e in extras if not spec_of(e)], scope)
        # pydantic's way to keep null out of a schema does no harm: null is simply allowed.
        for warning in () if inner is type(None) else metadata.warnings:
            self.warn(warning)
        if not any(extra is WHOLE_FIELD for extra in extras):
            spec = spec.over(Spec(description=metadata.description))
            if metadata.alias or metadata.default is not attrs.NOTHING:
                self.warn("an alias or a default has no effect on a part of a type; move it")
        if metadata.examples:
            with contextlib.suppress(TypeError):
                shape = Refined(shape, {"examples": dump_public(metadata.examples)})
        return with_user_code(self._declared(shape, spec, _name(inner)), spec, "value")

    def _with_metadata(self, hint: Any, extras: list[Any], scope: Scope) -> tuple[Shape, Metadata]:
        """The shape of a type with other libraries' metadata, and what that says."""
        metadata = read_metadata(extras)
        if self._output:
            return self.shape(hint, scope), metadata
        if self._validated_later:
            metadata = attrs.evolve(metadata, pydantic_only=[], predicates=[])
        elif is_for_pydantic(hint, metadata):
            theirs, rest = split_for_pydantic(extras)
            # If pydantic cannot describe the type either, the error below is the one to report.
            with contextlib.suppress(DeclarationError):
                shape = self._pydantic(hint, scope, theirs)
                rest = attrs.evolve(rest, pydantic_only=[])
                return apply_metadata(shape, rest, self.warn), metadata
        return apply_metadata(self.shape(hint, scope), metadata, self.warn), metadata

    def _pydantic(self, hint: Any, scope: Scope, extras: Collection[Any] = ()) -> Shape:
        from .libraries.pydantic_input import pydantic_shape

        if extras:
            return pydantic_shape(self, hint, extras)
        cls = get_origin(hint) or hint
        return self._named(
            hint,
            lambda: Refined(pydantic_shape(self, hint), cls=cls if isinstance(cls, type) else None),
        )

    def _registered(self, hint: Any, scope: Scope) -> Shape:
        cls = get_origin(hint) or hint
        leaf = REGISTERED[cls]

        def build() -> Shape:
            embedded = self.embed(leaf.schema) if has_references(leaf.schema) else leaf.schema
            shape = Validated(leaf.schema, embedded)
            return Refined(shape, convert=leaf.load, cls=cls, user_code=True)

        return self._named(cls, build)

    def _named_tuple(self, hint: Any, scope: Scope) -> Shape:
        cls = get_origin(hint) or hint

        def build() -> Shape:
            members = self._members(hint, fields_of(hint, scope))
            optional = sum(not member.required for member in members)
            self.records[cls] = []
            return Refined(
                TupleShape([member.shape for member in members], optional),
                {"description": text} if (text := _docstring(cls)) else {},
                convert=lambda items: cls(*items),
                bounds=[f"The items are, in order: {', '.join(m.key for m in members)}."],
                user_code="_fields" not in vars(cls),  # A subclass may have its own constructor.
            )

        return self._named(hint, build)

    def _self(self, hint: Any, scope: Scope) -> Shape:
        if self._owner is None:
            raise DeclarationError("Self has no meaning outside a class; name the type")
        return self.shape(self._owner, scope)

    def _union(self, hint: Any, scope: Scope) -> Shape:
        members: list[Shape] = []
        for shape in (self.shape(member, scope) for member in get_args(hint)):
            members += shape.members if isinstance(shape, UnionShape) else [shape]
        if any(isinstance(member, Anything) for member in members):
            return Anything()
        # Two names may stand for one type.
        members = list(dict.fromkeys(members))
        return UnionShape(members) if len(members) > 1 else members[0]

    def _items(self, hint: Any, scope: Scope) -> Shape:
        container = _CONTAINERS[get_origin(hint) or hint]
        if len(get_args(hint)) > 1:
            raise DeclarationError(f"{_name(hint)} takes one item type; join several with |")
        shape = ListShape(self.shape(next(iter(get_args(hint)), Any), scope), container)
        if container is list:
            return shape
        error = DefinitionError(
            f"{self._where}: the items of {_name(hint)} are not hashable; use list with unique=True"
        )

        def check() -> None:
            if not self._output and not is_hashable(shape.item):
                raise error

        self._checks.append(check)
        return constrain(shape, {"unique": True})

    def _tuple(self, hint: Any, scope: Scope) -> Shape:
        items = (Any, ...) if hint in (tuple, typing.Tuple) else get_args(hint)  # noqa: UP006
        if items[-1:] == (...,):
            return ListShape(self.shape(items[0], scope), tuple)
        return TupleShape([self.shape(item, scope) for item in items])

    def _dict(self, hint: Any, scope: Scope) -> Shape:
        if len(get_args(hint)) not in (0, 2):
            raise DeclarationError(f"{_name(hint)} needs a key type and a value type")
        key_hint, item_hint = get_args(hint) or (str, Any)
        key = self.shape(str if key_hint is Any else key_hint, scope)
        if key.schema.get("type") != "string":
            raise DeclarationError(
                f"the keys of a JSON object are text; use dict[str, ...] for {_name(hint)}"
            )
        return DictShape(key, self.shape(item_hint, scope))

    def _variable(self, hint: Any, scope: Scope) -> Shape:
        default = getattr(hint, "__default__", None)
        if default is not None and type(default).__name__ != "NoDefaultType":
            return self.shape(scope.evaluate(default), scope)
        options = hint.__constraints__ or (hint.__bound__ or Any,)
        return self.shape(scope.evaluate(typing.Union[options]), scope)  # noqa: UP007

    def _leaf(self, hint: Any, scope: Scope) -> Shape:
        leaf = LEAVES[hint]
        names = {"format": "format", "pattern": "pattern", "minLength": "min_length"}
        rules = {names[word]: setting for word, setting in leaf.schema.items() if word in names}
        shape = constrain(_SCALARS[str], rules)
        assert isinstance(shape, Refined)
        return attrs.evolve(shape, keywords=leaf.schema, convert=leaf.load, cls=hint)


def _choice(values: Collection[Any]) -> Shape:
    if not values:
        raise DeclarationError("the enum has no members, so no value is valid; add a member")
    try:
        return Choice([(dump(value), value) for value in values])
    except TypeError as error:
        raise DeclarationError(str(error)) from None


def _docstring(cls: type) -> str:
    # An inherited docstring is about the base, and a dataclass makes one up.
    text = inspect.cleandoc(vars(cls).get("__doc__") or "")
    return "" if text.startswith(f"{cls.__name__}(") else text


def _name(hint: Any) -> str:
    return hint.__qualname__ if isinstance(hint, type) else repr(hint).replace("typing.", "")


def _among(table: Collection[Any]) -> Callable[[Any], bool]:
    return lambda hint: isinstance(cls := get_origin(hint) or hint, type) and cls in table


_SHAPES: list[tuple[Callable[[Any], bool], Callable[[Compiler, Any, Scope], Shape]]] = [
    (lambda hint: get_origin(hint) is Annotated, Compiler._annotated),
    (_among(REGISTERED), Compiler._registered),
    (_among(_SCALARS), lambda _, hint, __: _SCALARS[hint]),
    (lambda hint: hint is typing.LiteralString, lambda *_: _SCALARS[str]),
    (lambda hint: hint is typing.Self, Compiler._self),
    (lambda hint: hint is None, lambda *_: _SCALARS[type(None)]),
    (lambda hint: hint is Any or hint is object, lambda *_: Anything()),
    (is_union, Compiler._union),
    (lambda hint: get_origin(hint) is Literal, lambda _, hint, __: _choice(get_args(hint))),
    (lambda hint: isinstance(hint, enum.EnumType), lambda _, hint, __: _choice(list(hint))),
    (_among(LEAVES), Compiler._leaf),
    (_among(_CONTAINERS), Compiler._items),
    (_among([tuple]), Compiler._tuple),
    (_among(_MAPPINGS), Compiler._dict),
    (is_model, Compiler._pydantic),
    (is_record, Compiler._nested),
    (is_pydantic_type, Compiler._pydantic),
    (is_named_tuple, Compiler._named_tuple),
    (lambda hint: isinstance(hint, typing.ForwardRef), Compiler._forward),
    (lambda hint: is_alias(get_origin(hint) or hint), Compiler._alias),
    (lambda hint: isinstance(hint, TypeVar), Compiler._variable),
    (
        lambda hint: isinstance(hint, typing.NewType),
        lambda self, hint, scope: self.shape(hint.__supertype__, scope),
    ),
]
