"""`Toolkit.restrict`: a tool whose fields take only some of their values, in one fork."""

import functools
from collections.abc import Collection, Container, Iterable, Mapping, Set
from typing import Any

import attrs

from .._arguments.alternatives import Spellings
from .._arguments.decoding import Contract, Hidden
from .._arguments.parsing import mismatch, refusal
from .._arguments.wording import did_you_mean, listing, show
from .._errors import DefinitionError
from .._params.constraints import reparsed
from .._params.dumping import dump
from .._schema.canonical import canonical
from .._schema.compiled import CompiledSchema
from .._schema.nodes import ARRAY_RULES, types_of
from .._schema.references import resolve_local
from .._schema.validator import Validator
from .._schema.values import Schema, equality_key, type_name
from .registry import Entry

_ABSENT = object()
_ANNOTATIONS = ("title", "description")


@attrs.frozen(slots=False)
class _Allowed:
    """The values that a field may have or, if it is a list, that each of its items may have."""

    values: list[Any]
    for_items: bool

    @functools.cached_property
    def _keys(self) -> frozenset[object]:
        return frozenset(map(equality_key, self.values))

    def has(self, value: object) -> bool:
        return equality_key(value) in self._keys

    def admits(self, value: object) -> bool:
        if not self.for_items:
            return self.has(value)
        # Many tools take an empty list for no filter at all.
        return isinstance(value, list) and bool(value) and all(map(self.has, value))


def restricted(entry: Entry, fields: Mapping[str, Iterable[object]]) -> Entry:
    """An entry with further restrictions.

    Raises:
        DefinitionError: A field is not one that the model gives, or cannot take one of the values.
    """
    name, contract = entry.definition.name, entry.definition.contract
    if not isinstance(fields, Mapping):
        raise DefinitionError('restrict() takes a dict of lists, such as {"project": ["a", "b"]}')
    base = contract.base if isinstance(contract, _Restricted) else contract
    allowed = dict(contract.allowed) if isinstance(contract, _Restricted) else {}
    keys = {field.name: field.key for field in getattr(base, "fields", ())}
    for field, values in fields.items():
        key = field if field in base.schema.get("properties", ()) else keys.get(field, field)
        new = _checked(base, key, values, f"restrict({name!r}): {field!r}")
        if key in allowed:
            new = attrs.evolve(new, values=list(filter(allowed[key].has, new.values)))
        allowed[key] = new
    return attrs.evolve(
        entry,
        definition=attrs.evolve(entry.definition, contract=_Restricted(base, allowed)),
        restrictions={key: each.values for key, each in allowed.items()},
        is_ruled_out=not all(each.values for each in allowed.values()),
    )


def _checked(contract: Contract, key: str, values: Iterable[object], where: str) -> _Allowed:
    properties = contract.schema.get("properties", {})
    if key not in properties:
        advice = did_you_mean(key, properties) or f"Its fields are {listing(properties)}."
        raise DefinitionError(f"{where} is not a field that the model gives. {advice}")
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise DefinitionError(f"{where} takes a list of values; pass a list: [value]")
    try:
        dumped = list({equality_key(v): v for v in map(dump, values)}.values())
    except TypeError as error:
        raise DefinitionError(
            f"{where} has a value that cannot be written as JSON: {error}"
        ) from None
    if isinstance(values, Set):
        dumped.sort(key=repr)  # The same schema in every process keeps a provider's cache.
    root: Any = contract.compiled.root
    array = _array_form(canonical(contract.schema), key)
    for_items = array is not None and not any(isinstance(value, list) for value in dumped)
    validator = Validator(contract.compiled)
    for value in dumped:
        sent = reparsed([value] if for_items else value)
        errors = validator.errors(root["properties"][key], sent, 5)
        if any(error.keyword != "minItems" or not for_items for error in errors):
            raise DefinitionError(f"{where} cannot take the value {show(value)}")
    return _Allowed(dumped, for_items)


def _resolved(root: Schema, node: Schema) -> Schema:
    while "$ref" in node:
        rest = {keyword: setting for keyword, setting in node.items() if keyword != "$ref"}
        node = {**resolve_local(root, node["$ref"]), **rest}
    return node


def _array_form(root: Schema, key: str) -> Schema | None:
    """The node for a field's lists, if it takes nothing else but null."""
    node = _resolved(root, root["properties"][key])
    forms = [_resolved(root, each) for each in node.get("anyOf", [node])]
    forms = [each for each in forms if each.get("type") != "null"]
    is_array = len(forms) == 1 and set(types_of(forms[0])) - {"null"} == {"array"}
    return forms[0] if is_array else None


class _Restricted:
    """A contract that holds another to some values, before and after that one decodes them."""

    def __init__(self, base: Contract, allowed: Mapping[str, _Allowed]) -> None:
        self.base = base
        self.allowed = allowed
        self._spellings = Spellings(allowed)
        self.runs_user_code = base.runs_user_code
        self.visible_values, self.hidden_values = base.visible_values, base.hidden_values
        self.replace_hidden, self.copy = base.replace_hidden, base.copy

    @functools.cached_property
    def schema(self) -> Schema:
        root = canonical(self.base.schema)
        properties, required = dict(root["properties"]), list(root.get("required", ()))
        for key, allowed in self.allowed.items():
            old = _resolved(root, properties[key])
            properties[key] = new = {word: old[word] for word in _ANNOTATIONS if word in old}
            if allowed.for_items:
                array = _array_form(root, key) or {}
                new |= {word: array[word] for word in array if word in ARRAY_RULES}
                new |= {"type": "array", "items": _choices(allowed.values)}
                new["minItems"] = max(new.get("minItems", 1), 1)
            else:
                new |= _choices(allowed.values)
            if key in required:
                continue
            if (default := self._default(key, old)) is _ABSENT or not allowed.admits(default):
                required.append(key)
            elif "default" in old:
                new["default"] = default
        # Once more, to drop any definition that still lists the other values.
        return canonical(
            {**root, "properties": properties} | ({"required": required} if required else {})
        )

    def _default(self, key: str, node: Schema) -> object:
        fields = getattr(self.base, "fields", ())
        is_none = any(field.key == key and field.default is None for field in fields)
        return node.get("default", None if is_none else _ABSENT)

    @functools.cached_property
    def compiled(self) -> CompiledSchema:
        return CompiledSchema(self.schema, trusted=True)

    def shortcut(self, value: Any, hidden: Hidden) -> Any:
        for key, allowed in self.allowed.items():
            if key in self.schema.get("required", ()) or key in value:
                _check(key, allowed, value[key])
        params = self.base.shortcut(value, hidden)
        return params if self.runs_user_code else self.checked(params, hidden)

    def decode(self, value: Any, hidden: Hidden, integers: Container[int]) -> Any:
        return self.checked(self.base.decode(value, hidden, integers), hidden)

    def checked(self, params: Any, hidden: Hidden) -> Any:
        """Refuse params in which a default, a validator or a hook has put another value."""
        values = self.visible_values(params, hidden)
        for key, allowed in self.allowed.items():
            if key in values:
                _check(key, allowed, dump(values[key]))
        # An open schema takes any other key, and a handler may not tell `userId` from `user_id`.
        for key in values.keys() - self.base.schema["properties"].keys():
            for meant in self._spellings.of(key):
                raise refusal(f"unknown key; send {show(meant)} alone", path=(key,))
        return params


def check_restrictions(contract: Contract, params: Any, hidden: Hidden) -> None:
    """Raise `InvalidArguments` if params that were changed in place break a restriction."""
    if isinstance(contract, _Restricted):
        contract.checked(params, hidden)


def _check(key: str, allowed: _Allowed, value: object) -> None:
    if not allowed.admits(value):
        what = "a list of some of" if allowed.for_items else "one of"
        raise mismatch(f"{what} {listing(allowed.values)}", show(value), (key,))


def _choices(values: Collection[Any]) -> Schema:
    types = list(dict.fromkeys(map(type_name, values)))
    types = [each for each in types if each != "integer" or "number" not in types]
    return (
        {"type": types[0] if len(types) == 1 else types, "enum": list(values)}
        if values
        else {"not": {}}
    )
