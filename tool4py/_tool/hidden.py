"""The fields that the host fills: presets when a tool is added, and context at each call."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, get_args, get_origin

import attrs

from .._errors import DefinitionError
from .._params.contract import TypedContract
from .._params.fields import default_value
from .._params.hints import is_union
from .._params.libraries import holds_secret_type, is_secret_type
from .._params.structs import Field

Layers = tuple[tuple[object, ...], ...]
"""Context objects, one tuple for each ``context=``: the call's first, the root toolkit's last."""


@attrs.frozen(eq=False)
class Provider:
    """An entry of a context that stands for an object which is made for each try of a call."""

    cls: type
    factory: Callable[[], object]


def class_of(entry: object) -> type:
    """The class of the object that an entry of a context gives."""
    return entry.cls if type(entry) is Provider else type(entry)


def gives(entry: object, classes: tuple[type, ...]) -> bool:
    """Whether an entry of a context gives an instance of one of the classes."""
    if type(entry) is not Provider:
        return isinstance(entry, classes)
    try:
        return any(cls in entry.cls.__mro__ for cls in classes) or issubclass(entry.cls, classes)
    except TypeError:
        return False  # A protocol that has attributes can test only an instance.


@attrs.frozen
class Dependency:
    """An object that a tool needs from the context, as an `injected` field declares.

    Args:
        name: The name that the tool gets the object under.
        classes: An instance of any of these will do.
        required: Whether a call raises `DefinitionError` if the context has no such object.
        owner: What needs the object, as that error's message names it.
    """

    name: str
    classes: tuple[type, ...]
    required: bool = True
    owner: str = "the tool"

    def find(self, layers: Layers) -> object | None:
        """Choose the object for one call. A subclass may choose differently.

        Args:
            layers: The objects of each ``context=``, the one that takes precedence first.

        Returns:
            The object, or `None` if there is none and it is not required.

        Raises:
            DefinitionError: A required object is missing, or one layer has two that fit.
        """
        names = " or ".join
        for layer in layers:
            fitting = [each for each in layer if gives(each, self.classes)]
            fitting = [each for each in fitting if class_of(each) in self.classes] or fitting
            if any(each is not fitting[0] for each in fitting):
                wanted = names(cls.__qualname__ for cls in self.classes)
                raise DefinitionError(f"{self.owner}: the context has two of {wanted}; keep one")
            if fitting:
                return fitting[0]
        if self.required:
            wanted = names(cls.__qualname__ for cls in self.classes)
            raise DefinitionError(f"{self.owner} needs a {wanted}; pass one in context=[...]")
        return None


@attrs.frozen(repr=False)
class HiddenFields:
    """What the host gives one tool."""

    presets: Mapping[str, object]
    dependencies: Sequence[Dependency]
    secrets: Sequence[object]


def typed_hidden_fields(
    contract: TypedContract, presets: Mapping[str, object], tool_name: str
) -> HiddenFields:
    """Check the hidden fields of a parameter class against its presets."""
    values, dependencies, secrets = {}, [], []
    for field in contract.hidden:
        where = f"{contract.cls.__qualname__}.{field.name}"
        argument = field.argument or field.name
        if field.spec.secret and field.required and presets.get(field.name) in (None, ""):
            raise DefinitionError(
                f"{where} is a secret, and has no value; add the tool {tool_name!r} with "
                f"presets={{{field.name!r}: ...}}"
            )
        if field.name in presets:
            try:
                values[argument] = contract.fit_preset(field, presets[field.name])
            except ValueError:
                raise DefinitionError(
                    f"{where}: its preset breaks the field's type or rules; change one of them"
                ) from None
        elif field.spec.injected:
            dependencies.append(Dependency(argument, _classes(field, where), field.required, where))
        else:
            # Made once, so that the value that is redacted is the one that is used.
            values[argument] = default_value(field.default)
        is_secret = is_secret_type(type(values.get(argument))) or holds_secret_type(field.hint)
        if field.spec.secret or (is_secret and field.name in presets):
            secrets.append(values[argument])
    return HiddenFields(values, dependencies, secrets)


def _classes(field: Field, where: str) -> tuple[type, ...]:
    if field.error is not None:
        raise DefinitionError(f"{where}: its annotation cannot be evaluated ({field.error})")
    hint = get_args(field.hint)[0] if get_origin(field.hint) is Annotated else field.hint
    members = get_args(hint) if is_union(hint) else (hint,)
    classes = tuple(get_origin(each) or each for each in members if each is not type(None))
    try:
        isinstance(None, classes)
    except TypeError:
        raise DefinitionError(
            f"{where}: context is found with isinstance, which cannot test for {hint!r}; "
            "use a class or a runtime_checkable protocol"
        ) from None
    return classes
