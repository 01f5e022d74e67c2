"""Arguments that pydantic decodes: its models, its own types, and its validators.

The published schema is checked first, here as for any other type, so that repair and the wording
of errors are the same. pydantic is given only what that schema accepts.
"""

import json
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from typing import Annotated, Any, Protocol, get_origin

import attrs
import pydantic
import pydantic_core

from ..._errors import DefinitionError
from ..._schema.embedding import embed
from ..._schema.values import Numeral, Schema, without_numerals
from ..constraints import DeclarationError
from ..refusals import Fault, Refusal
from ..shapes import Loader, Shape, Validated
from ..structs import Field
from . import is_base_model, is_field_info, is_pydantic_dataclass
from .pydantic_fields import accepted_keys, config_of, field_infos, has_alias_path
from .pydantic_schema import SchemaWriter, simplify

_Path = tuple[str | int, ...]

_JSON_SCALARS = (str, int, float, bool, type(None))
_WRONG_MEMBER = ("missing", "extra_forbidden", "literal_error", "enum", "_type", "_parsing")
_DROPPED = "the allowed form of the object that accepts its other values does not have this key"
_OWN_WORDS = ("value_error", "assertion_error")


class _Compiler(Protocol):
    """What this module asks of the compiler, which imports it."""

    records: dict[type, list[str]]

    def embed(self, schema: Schema) -> Schema: ...

    def warn(self, message: str, where: str = "") -> None: ...


@attrs.frozen(slots=False, eq=False)
class PydanticShape(Shape):
    """A type that pydantic decodes.

    Attributes:
        checked: The shape that enforces the schema.
        has_untagged_union: Whether pydantic chooses between classes by trying them.
        reserved: The keys under which pydantic would read a field that has a preset.
    """

    adapter: "pydantic.TypeAdapter[Any]"
    checked: Validated
    has_untagged_union: bool
    reserved: frozenset[str] = frozenset()

    @property
    def schema(self) -> Schema:
        return self.checked.schema

    def has_user_code(self) -> bool:
        return True

    def has_foreign_rules(self) -> bool:
        return True

    def _structure(self) -> Shape:
        return self.checked

    def _loader(self) -> Loader:
        return lambda value: self.load_with(value, {})

    def load_with(self, value: Any, hidden: Mapping[str, object]) -> Any:
        """Decode a value that the schema accepts, with the presets of a model's fields."""
        # Only a model that allows extra keys lets these through.
        if self.reserved and (sent := [key for key in value if key in self.reserved]):
            raise Refusal(((key,), "this key cannot be set; leave it out") for key in sent)
        value = without_numerals(value, self._integers(value))
        try:
            decoded = self._validate(value, hidden)
        except pydantic.ValidationError as error:
            raise Refusal(_faults(error, value, hidden)) from error
        # pydantic may choose a member that lacks some keys, and ignore them: when the validator of
        # the right one refuses, or when that one takes them only as extras.
        if self.has_untagged_union and (lost := list(_dropped_keys(value, decoded, ()))):
            raise Refusal((path, _DROPPED) for path in lost)
        return decoded

    def check_preset(self, key: str, value: object) -> None:
        """Raise `ValueError` if a value breaks the type or the bounds of one field of the model.

        The model's own validators are not heeded, since they may look at the other fields.
        """
        try:
            self._validate({}, {key: value})
        except pydantic.ValidationError as error:
            if any(e["loc"][:1] == (key,) and e["type"] not in _OWN_WORDS for e in error.errors()):
                raise ValueError from None
        except Exception:
            return

    def _validate(self, value: Any, hidden: Mapping[str, object]) -> Any:
        if all(map(_is_json, hidden.values())):
            return self.adapter.validate_json(json.dumps({**value, **hidden} if hidden else value))
        # In Python, only the lax mode takes text for a date. The schema has been strict already.
        return self.adapter.validate_python({**value, **hidden}, strict=False)

    def _integers(self, value: Any) -> Container[int]:
        """The numerals, such as ``3.0``, that stand where the schema has an integer."""
        if not _has_numeral(value):
            return ()
        validator = self.checked.new_validator()
        validator.is_valid(validator.schema.root, value)
        return validator.integers


def pydantic_shape(
    compiler: _Compiler, hint: Any, extras: Collection[Any] = (), hidden: Sequence[Field] = ()
) -> PydanticShape:
    """The shape of a type, with the metadata that pydantic is to apply to it.

    Args:
        hidden: The fields of a model that have presets.

    Raises:
        DeclarationError: pydantic cannot describe it.
    """
    writer = SchemaWriter(compiler.warn)
    try:
        adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(
            Annotated[(hint, *map(_about_the_value, extras))] if extras else hint
        )
        if not getattr(adapter, "pydantic_complete", True):
            adapter.rebuild()  # It builds a deferred model, or says which name is not defined.
        schema = writer.write(adapter.core_schema, [field.key for field in hidden])
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation, TypeError) as error:
        reason = str(getattr(error, "message", error)).partition("\n")[0].rstrip(".")
        raise DeclarationError(f"pydantic cannot describe this type: {reason}") from None
    except pydantic_core.PydanticOmit:
        raise DeclarationError("SkipJsonSchema leaves nothing of this type to send") from None
    part, definitions = embed(schema, lambda name: name)
    schema = simplify({**part, "$defs": definitions} if definitions else part)
    for cls in writer.classes:
        is_model = issubclass(cls, pydantic.BaseModel)
        names = [*cls.model_fields, "__pydantic_extra__"] if is_model else cls.__dataclass_fields__
        compiler.records[cls] = list(names)
    cls = get_origin(hint) or hint
    reserved = [
        key
        for field in hidden
        for key in (field.name, *accepted_keys(cls, field.name, field_infos(cls)[field.name]))
    ]
    root = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
    return PydanticShape(
        adapter,
        Validated(schema, compiler.embed(schema)),
        writer.has_untagged_union,
        frozenset(reserved) - frozenset(root.get("properties", ())),
    )


def model_root(compiler: _Compiler, hint: Any, hidden: Sequence[Field]) -> PydanticShape:
    """The shape of a model that is a tool's whole parameter class."""
    cls = get_origin(hint) or hint
    if issubclass(cls, pydantic.RootModel):
        raise DefinitionError(
            f"{cls.__qualname__} is a RootModel, but a tool's parameters need names; "
            "make it a field of another model"
        )
    for field in hidden:
        if has_alias_path(field_infos(cls)[field.name]):
            raise DefinitionError(
                f"{cls.__qualname__}.{field.name}: the model could set it through its AliasPath, "
                "so it cannot have a preset; remove that alias"
            )
    try:
        return pydantic_shape(compiler, hint, hidden=hidden)
    except DeclarationError as error:
        raise DefinitionError(f"{cls.__qualname__}: {error}") from None


def python_validator(extra: Any) -> Callable[[Any], Any]:
    """Run one of pydantic's validators on a value that is already decoded."""
    adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(Annotated[Any, extra])

    def validate(value: Any) -> Any:
        try:
            return adapter.validate_python(value)
        except pydantic.ValidationError as error:
            raise Refusal(_faults(error, None, {})) from error

    return validate


def _about_the_value(extra: Any) -> Any:
    """``Field`` without what is about a field, such as its alias, of which pydantic would warn."""
    if not is_field_info(extra):
        return extra
    changes = extra.json_schema_extra if callable(extra.json_schema_extra) else None
    return pydantic.Field(discriminator=extra.discriminator, json_schema_extra=changes)


def _is_json(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str and _is_json(item) for key, item in value.items())
    return all(map(_is_json, value)) if type(value) is list else type(value) in _JSON_SCALARS


def _dropped_keys(sent: Any, decoded: Any, path: _Path) -> Iterator[_Path]:
    """The keys that were sent, and that the model or dataclass which pydantic chose lacks."""
    cls = type(decoded)
    if isinstance(decoded, pydantic.RootModel):
        yield from _dropped_keys(sent, decoded.root, path)
    elif type(sent) is dict and (is_base_model(cls) or is_pydantic_dataclass(cls)):
        names = {
            key: name
            for name, info in field_infos(cls).items()
            for key in accepted_keys(cls, name, info)
        }
        is_open = config_of(cls).get("extra") == "allow"
        stored = getattr(decoded, "__dict__", {})
        for key, item in sent.items():
            if key in names:
                yield from _dropped_keys(item, stored.get(names[key]), (*path, key))
            elif not is_open:
                yield (*path, key)
    elif isinstance(sent, list) and isinstance(decoded, list | tuple) and len(sent) == len(decoded):
        for position, pair in enumerate(zip(sent, decoded, strict=True)):
            yield from _dropped_keys(*pair, (*path, position))
    elif isinstance(sent, dict) and isinstance(decoded, dict):
        for key in sent.keys() & decoded.keys():
            yield from _dropped_keys(sent[key], decoded[key], (*path, key))


def _has_numeral(value: Any) -> bool:
    if type(value) is dict or type(value) is list:
        return any(map(_has_numeral, value.values() if type(value) is dict else value))
    return type(value) is Numeral


def _faults(error: pydantic.ValidationError, value: Any, hidden: Container[str]) -> list[Fault]:
    """pydantic's errors, each with the path of the value in the arguments."""
    faults: list[Fault] = []
    of_other_members: list[Fault] = []
    for each in error.errors(include_url=False):
        location, reason = each["loc"], each.get("ctx", {}).get("error")
        path = _path(location, value, each["input"])
        if each["type"] == "missing" and location and location[-1] not in hidden:
            path = (*path, location[-1])
        is_in_union = len(path) < len(location)
        fault = path, str(reason) if each["type"] in _OWN_WORDS and reason else each["msg"]
        is_noise = is_in_union and each["type"].endswith(_WRONG_MEMBER)
        (of_other_members if is_noise else faults).append(fault)
    # The value fits one member of a union, so the others' complaints would only mislead.
    return list(dict.fromkeys(faults or of_other_members))


def _path(location: Sequence[str | int], root: Any, refused: Any) -> _Path:
    """A location without the names of union members, which may also be keys by chance.

    In ``("by", "card", "card")`` the first ``card`` may be a tag and the second a field. So every
    way to follow some of the steps is tried, and the longest that ends at the refused value wins.
    """
    ends: list[tuple[_Path, Any]] = [((), root)]
    reached = {id(root): ends[0]}
    for step in location:
        for path, value in list(reached.values()):
            is_key = type(value) is dict and step in value
            is_position = type(value) is list and type(step) is int and 0 <= step < len(value)
            if is_key or is_position:
                ends.append(((*path, step), value[step]))
                reached.setdefault(id(value[step]), ends[-1])
    return max(ends, key=lambda end: (end[1] == refused, len(end[0])))[0]
