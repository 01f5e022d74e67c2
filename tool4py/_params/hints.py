"""Annotations: evaluating those written as text, and filling in type variables."""

import builtins
import contextlib
import inspect
import sys
import types
import typing
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar, get_args, get_origin

import attrs

TypeMap = Mapping[Any, Any]

SCOPE = "__tool4py_scope__"


@attrs.define(eq=False)
class Scope:
    """The names that were visible where a class or a function was defined.

    Attributes:
        frames: Those of the enclosing functions. They are kept only while a name is still to
            be defined, because a frame keeps every one of its variables alive.
    """

    globals: dict[str, Any]
    locals: dict[str, Any] = attrs.field(factory=dict)
    frames: list[types.FrameType] = attrs.field(factory=list)

    @classmethod
    def of_module(cls, name: str) -> "Scope":
        return cls(getattr(sys.modules.get(name), "__dict__", {}))

    @classmethod
    def of_caller(cls, module: str, qualname: str) -> "Scope":
        """Find, up the stack, the code that is defining `qualname`."""
        frames = []
        frame: types.FrameType | None = sys._getframe(1)  # noqa: SLF001
        while frame is not None:
            if frame.f_globals.get("__name__") == module:
                inside = qualname.startswith(frame.f_code.co_qualname + ".")
                if inside or frame.f_code.co_name == "<module>":
                    if "." not in qualname:
                        return cls(frame.f_globals)
                    frames.append(frame)
            frame = frame.f_back
        if not frames:
            return cls.of_module(module)
        inner = [frame for frame in frames if frame.f_code.co_name != "<module>"]
        names = {name: value for frame in inner[::-1] for name, value in frame.f_locals.items()}
        return cls(frames[0].f_globals, names, inner)

    def release_frames(self, annotations: Iterable[object]) -> None:
        """Drop the names that these annotations, and the classes that they name, cannot need."""
        text = repr(list(annotations))
        self.locals = {
            name: value for name, value in self.locals.items() if _is_type(value) or name in text
        }
        self.frames = []

    def evaluate(self, annotation: object, owner: object = None) -> Any:
        """Evaluate an annotation that belongs to `owner`, a class or an alias.

        Raises:
            NameError: It uses a name that is not defined.
        """
        if _is_evaluated(annotation):
            return annotation
        names: dict[str, Any] = {}
        for frame in self.frames[::-1]:
            names.update(frame.f_locals)
        names.update(self.locals)
        if isinstance(owner, type):
            names[owner.__name__] = owner
            for base in owner.__mro__[::-1]:
                names.update((name, v) for name, v in vars(base).items() if _is_type(v))
        names.update((p.__name__, p) for p in getattr(owner, "__type_params__", ()))
        if isinstance(annotation, str):
            annotation = typing.ForwardRef(annotation, is_argument=False, is_class=True)  # `Final`
        holder = types.SimpleNamespace(__annotations__={"hint": annotation})
        return typing.get_type_hints(holder, self.globals, names, include_extras=True)["hint"]

    def evaluate_partially(self, annotation: object, owner: type) -> tuple[Any, bool]:
        """Evaluate with a stand-in for each undefined name, and say if none was needed."""
        scope = self
        while True:
            try:
                return scope.evaluate(annotation, owner), scope is self
            except NameError as error:
                if not error.name or error.name in scope.locals or hasattr(builtins, error.name):
                    return Any, False
                scope = attrs.evolve(scope, locals={**scope.locals, error.name: _Undefined})
            except Exception:
                return Any, False  # The compiler will report it, with the field's name.


def _is_evaluated(annotation: object) -> bool:
    """Whether it is sure to hold no text. Asking `typing` takes twenty times as long."""
    if type(annotation) is type:
        return True
    origin = get_origin(annotation)
    if origin is None:
        return isinstance(annotation, type)
    if origin is typing.Literal:
        return True
    if origin is typing.Annotated:
        return _is_evaluated(get_args(annotation)[0])
    if getattr(annotation, "__unpacked__", False):
        return False  # `*tuple[int]` passes for a tuple until `typing` respells it.
    return all(map(_is_evaluated, get_args(annotation)))


class _Undefined:
    def __class_getitem__(cls, item: object) -> type:
        return cls


def _is_type(value: object) -> bool:
    return isinstance(
        value, type | types.ModuleType | types.UnionType | types.GenericAlias
    ) or type(value).__module__ in ("typing", "typing_extensions")


def scope_of(owner: Any, nearby: Scope | None = None) -> Scope:
    """The scope of a class. One that did not record its own borrows from its user's."""
    recorded: Scope | None = vars(owner).get(SCOPE) if isinstance(owner, type) else None
    if recorded is not None:
        return recorded
    if nearby is not None and nearby.globals.get("__name__") == owner.__module__:
        return nearby
    return Scope.of_module(owner.__module__)


def annotations_of(owner: Any) -> dict[str, Any]:
    """The annotations of a class or a function as written, whether or not they can be evaluated."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return annotationlib.get_annotations(owner, format=annotationlib.Format.FORWARDREF)
    return inspect.get_annotations(owner)


def signature_of(function: Any) -> inspect.Signature:
    """A signature, whether or not its annotations can be evaluated."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)


def is_alias(annotation: object) -> bool:
    """Whether it was made by a ``type`` statement, or by its backport."""
    return type(annotation).__name__ == "TypeAliasType"


def is_union(annotation: object) -> bool:
    return get_origin(annotation) in (typing.Union, types.UnionType)


def is_named_tuple(annotation: object) -> bool:
    cls = get_origin(annotation) or annotation
    return isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_field_defaults")


def parts_of(annotation: Any) -> Iterator[Any]:
    """An annotation, and every type and piece of metadata that is written inside it."""
    pending, aliases = [annotation], []
    while pending:
        yield (part := pending.pop())
        if (origin := get_origin(part)) is not None and origin is not typing.Literal:
            pending += [origin, *get_args(part)]
        elif isinstance(part, typing.NewType):
            pending.append(part.__supertype__)
        elif is_alias(part) and part not in aliases:
            aliases.append(part)
            with contextlib.suppress(NameError):  # The compiler reports it.
                pending.append(part.__value__)


def allows_none(annotation: Any) -> bool:
    """Whether `None` is a value of this type."""
    if get_origin(annotation) is typing.Annotated:
        return allows_none(get_args(annotation)[0])
    if is_union(annotation) or get_origin(annotation) is typing.Literal:
        return any(map(allows_none, get_args(annotation)))
    if is_alias(annotation):
        return allows_none(annotation.__value__)
    return any(annotation is each for each in (None, type(None), Any, object))


def without_final(annotation: Any) -> Any:
    """An annotation without ``Final``, which is about the attribute and not about its value."""
    origin = get_origin(annotation)
    if origin is typing.Final:
        return get_args(annotation)[0]
    if origin is typing.Annotated:
        inner, *extras = get_args(annotation)
        if get_origin(inner) is typing.Final:
            return typing.Annotated[(get_args(inner)[0], *extras)]
    return annotation


def substitute(annotation: Any, variables: TypeMap) -> Any:
    """Put types in the place of type variables."""
    if isinstance(annotation, TypeVar):
        return variables.get(annotation, annotation)
    if variables and get_origin(annotation) and getattr(annotation, "__parameters__", ()):
        return annotation[tuple(variables.get(p, p) for p in annotation.__parameters__)]
    return annotation


def type_arguments(annotation: Any) -> dict[Any, TypeMap]:
    """For a class such as ``Page[int]``, and each of its bases, what its variables stand for."""
    cls = get_origin(annotation) or annotation
    if cls is annotation and not hasattr(cls, "__orig_bases__"):
        return {base: {} for base in cls.__mro__}  # Nothing that it derives from is generic.
    own = dict(zip(getattr(cls, "__parameters__", ()), get_args(annotation), strict=False))
    found: dict[Any, TypeMap] = {cls: own}
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        if isinstance(get_origin(base) or base, type) and get_origin(base) is not typing.Generic:
            for ancestor, variables in type_arguments(substitute(base, own)).items():
                found[ancestor] = found.get(ancestor) or variables
    return found
