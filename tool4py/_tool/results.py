"""Calls and their results."""

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar

import attrs

from .._errors import Problem
from .._params.dumping import dump, register_dumper
from .._params.plain_data import write_plain
from .._params.result_dumping import dump_result, register_result_dumper
from .._params.unwritable import located
from .content import Audio, Block, File, Image, Text
from .serialization import make_converter, register_format

if TYPE_CHECKING:
    from cattrs import Converter

_Value = TypeVar("_Value")

_BLOCKS = (Text, Image, Audio, File)
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


# These two are made for every call, and frozen classes are built twice as fast without slots.
@attrs.frozen(slots=False)
class ToolCall:
    """A model's request to run a tool.

    Attributes:
        name: The tool's name, as the model gave it.
        arguments: JSON text, or a parsed value.
        id: The provider's id, which pairs the call with its result. It may not be unique.
        truncated: Whether the response was cut off here, or did not end well. Such a call never
            runs.
        key: An idempotency key: the call runs at most once for it. In the call that a tool is
            given, the key is the same for every rerun of a keyed or approved call, and differs
            between scopes, so the tool can pass it on to another service.
    """

    name: str
    arguments: Any = None
    id: str | None = None
    truncated: bool = False
    key: str | None = None


@attrs.frozen(eq=False, repr=False)
class ProviderCall(ToolCall):
    """A call with what its dialect must remember about it. It equals the plain call.

    Attributes:
        echo: Fields of the provider's call that its result must repeat.
        refusal: Why it does not run, if it is `truncated` for another cause than a token limit.
    """

    echo: Mapping[str, Any] = attrs.Factory(dict)
    refusal: "Failure | None" = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ToolCall) and _plain_fields(self) == _plain_fields(other)

    def __hash__(self) -> int:
        return hash(ToolCall(*_plain_fields(self)))

    def __repr__(self) -> str:
        return repr(ToolCall(*_plain_fields(self)))


def _plain_fields(call: ToolCall) -> tuple[str, Any, str | None, bool, str | None]:
    return call.name, call.arguments, call.id, call.truncated, call.key


def echo_of(call: ToolCall) -> Mapping[str, Any]:
    """The fields of the provider's call that its result must repeat."""
    return call.echo if isinstance(call, ProviderCall) else {}


def with_echo(call: ToolCall, echo: Mapping[str, Any]) -> ToolCall:
    """A call whose result will repeat these fields."""
    return ProviderCall(*_plain_fields(call), echo) if echo else call


def refused(call: ToolCall, why: "Failure") -> ToolCall:
    """A call that never runs, and whose result is this failure."""
    return ProviderCall(call.name, call.arguments, call.id, True, call.key, echo_of(call), why)


def register_echo(converter: "Converter") -> None:
    """Let a stored call keep its echo, under a key that a call without one does not have."""
    write, read = converter.get_unstructure_hook(ToolCall), converter.get_structure_hook(ToolCall)

    def write_call(call: ToolCall) -> Any:
        # A result that names no caller means a direct one, and 0.1 cannot read the key.
        echo = {key: value for key, value in echo_of(call).items() if value != {"type": "direct"}}
        return {**write(call), "echo": echo} if echo else write(call)

    converter.register_unstructure_hook(ToolCall, write_call)
    converter.register_structure_hook(
        ToolCall, lambda stored, cls: with_echo(read(stored, cls), stored.get("echo", {}))
    )


@attrs.frozen
class Suspension:
    """A call that waits for the host.

    Attributes:
        ticket: An unguessable id, which `Toolkit.approve`, `deny` and `resume` take.
        kind: ``approval``, ``external``, ``outcome_unknown``, or that of the tool's `Suspend`.
        call: The call that waits.
        data: The data of the tool's `Suspend`. For the other kinds, the validated arguments as
            the hooks left them.
    """

    ticket: str
    kind: str
    call: ToolCall
    data: Any


@attrs.frozen
class Failure:
    """Why a call failed. This is the type of `ToolResult.error`.

    Attributes:
        code: One of the library's codes, or that of the tool's `ToolError`.
        message: What went wrong, as the model is told.
        suggestion: What the model could do instead.
        problems: For refused arguments, everything that is wrong with them.
    """

    code: str
    message: str
    suggestion: str | None = None
    problems: list[Problem] = attrs.field(factory=list)


@attrs.frozen
class WithArtifact(Generic[_Value]):
    """What a tool returns to give the host something that the model does not read.

    Args:
        value: The result for the model: anything that a tool may return.
        artifact: Data for the host, such as the rows behind a summary. It becomes
            `ToolResult.artifact`, as JSON values, and is redacted and stored with the result.

    Example:
        >>> from tool4py import Toolkit, WithArtifact, tool
        >>> @tool
        ... def sales() -> WithArtifact[str]:
        ...     return WithArtifact("Sales rose.", {"points": [3, 5, 8]})
        >>> result = Toolkit([sales]).sync.call("sales")
        >>> result.text, result.artifact
        ('Sales rose.', {'points': [3, 5, 8]})
    """

    value: _Value
    artifact: Any


@attrs.frozen(slots=False)
class ToolResult:
    """The result of a call.

    Attributes:
        call: The call that it answers.
        status: ``ok``, ``error``, or ``suspended`` while the call waits for the host.
        text: What the model reads.
        data: What the tool returned, made of JSON types.
        repairs: Each change that was made to the call before it ran.
        error: Why the call failed, if it did.
        suspension: What the call waits for. An ``outcome_unknown`` error has one too.
        exception: What the tool raised, if it was not a `ToolError`.
        artifact: What the tool gave the host through `WithArtifact`, made of JSON types.
    """

    call: ToolCall
    status: Literal["ok", "error", "suspended"]
    text: str
    data: Any = None
    repairs: list[str] = attrs.field(factory=list)
    error: Failure | None = None
    suspension: Suspension | None = None
    exception: BaseException | None = attrs.field(default=None, eq=False, repr=False)
    artifact: Any = attrs.field(default=None, repr=False, kw_only=True)
    _blocks: Sequence[Block] = attrs.field(default=(), repr=False, alias="_blocks", kw_only=True)

    @property
    def ok(self) -> bool:
        """Whether the tool ran and returned."""
        return self.status == "ok"

    @property
    def content(self) -> list[Block]:
        """The text and any media, in the order that the tool gave them."""
        if self._blocks and _text_of(self._blocks) == self.text:
            return list(self._blocks)
        return [Text(self.text), *(block for block in self._blocks if not isinstance(block, Text))]

    def to_dict(self) -> dict[str, Any]:
        """Write the result as JSON values, for a queue, a cache or another process.

        The dict is for the host, and not for the model, since it includes any ticket.

        Returns:
            Everything but `exception`. Media are under ``blocks``, in base64.

        Raises:
            TypeError: The call's arguments were a Python object that JSON cannot hold.

        Example:
            >>> from tool4py import Toolkit, ToolResult
            >>> result = Toolkit().sync.call("absent")
            >>> result.to_dict()["error"]["code"]
            'unknown_tool'
            >>> ToolResult.from_dict(result.to_dict()) == result
            True
        """
        written: dict[str, Any] = _converter().unstructure(self, ToolResult)
        if self.artifact is None:
            del written["artifact"]
        return written

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read a result back.

        Args:
            data: What `to_dict` returned, perhaps after a trip through JSON text.

        Returns:
            The result, without its `exception`.

        Raises:
            ValueError: `data` is not such a dict.
        """
        try:
            return _converter().structure(data, cls)
        except Exception as error:
            raise ValueError(f"this is not a dict from ToolResult.to_dict(): {error!r}") from error


@functools.cache
def _converter() -> "Converter":
    from cattrs.strategies import configure_tagged_union

    converter = make_converter()

    def register(cls: type, *keys: str, **writers: Any) -> None:
        register_format(converter, cls, {key: key.lstrip("_") for key in keys}, writers)

    register(Text, "text")
    register(Image, "data", "media_type")
    register(Audio, "data", "media_type")
    register(File, "data", "media_type", "name")
    tags: dict[type, str] = {Text: "text", Image: "image", Audio: "audio", File: "file"}
    configure_tagged_union(Block, converter, tag_name="type", tag_generator=tags.__getitem__)
    register(Problem, "path", "message", "suggestion")
    register(Failure, "code", "message", "suggestion", "problems")
    register(ToolCall, "name", "arguments", "id", "truncated", "key", arguments=dump_arguments)
    register_echo(converter)
    register(Suspension, "ticket", "kind", "call", "data")
    register(
        ToolResult,
        "call",
        "status",
        "text",
        "data",
        "repairs",
        "error",
        "suspension",
        "artifact",
        "_blocks",
    )
    return converter


def dump_arguments(arguments: object) -> Any:
    """A call's arguments as JSON values. Bytes are JSON text here, and not binary data."""
    return arguments.decode(errors="replace") if isinstance(arguments, bytes) else dump(arguments)


def _dump_for_model(result: ToolResult) -> dict[str, Any]:
    """A result inside another tool's data. A model that read the ticket could pass it on."""
    fields = attrs.asdict(result, recurse=False)
    del fields["artifact"]
    suspension = result.suspension and {"kind": result.suspension.kind}
    written: dict[str, Any] = dump_result({**fields, "suspension": suspension, "exception": None})
    return written


def _refuse_inner_artifact(value: WithArtifact[Any]) -> Any:
    raise TypeError("WithArtifact must be the whole result; inside one, the model would read it")


register_dumper(WithArtifact, _refuse_inner_artifact)
register_result_dumper(WithArtifact, _refuse_inner_artifact)
register_dumper(ToolResult, _dump_for_model)
register_result_dumper(ToolResult, _dump_for_model)


def success(call: ToolCall, value: object, repairs: Iterable[str] = ()) -> ToolResult:
    """Make the result of a call from what its tool returned.

    Args:
        call: The call.
        value: Text, content blocks, data, a `WithArtifact`, or another call's result, which keeps
            its status.
        repairs: The changes that were made to the call.

    Returns:
        The result, with the text that the model reads.

    Raises:
        TypeError: The value cannot be written as JSON. The message has the path of the part.
    """
    repairs = [*repairs]
    if type(value) is str:
        text = value if value.isascii() else _encodable(value)
        return ToolResult(call, "ok", text, text, repairs)
    if plain := write_plain(value):
        return ToolResult(call, "ok", *plain, repairs)
    if isinstance(value, ToolResult):
        return attrs.evolve(value, call=call, repairs=repairs)
    if isinstance(value, WithArtifact):
        try:
            artifact = dump_result(value.artifact)
        except Exception as error:
            raise located(error, "artifact")  # noqa: B904
        return attrs.evolve(success(call, value.value, repairs), artifact=artifact)
    items = value if isinstance(value, list | tuple) else (value,)
    if type(value) is not dict and any(isinstance(item, _BLOCKS) for item in items):
        blocks = tuple(_as_block(item, position) for position, item in enumerate(items))
        text = _text_of(blocks)
        return ToolResult(call, "ok", text, text or None, repairs, _blocks=blocks)
    try:
        data = dump_result(value)
        return ToolResult(call, "ok", _as_text(data), data, repairs)
    except Exception as error:
        raise located(error)  # noqa: B904


def with_notice(result: ToolResult, notice: str) -> ToolResult:
    """The result with a line from the library before its text. Its data stays as it is."""
    notice = _encodable(notice)
    blocks = (Text(notice), *result.content) if result._blocks else ()  # noqa: SLF001
    text = _text_of(blocks) if blocks else f"{notice}\n{result.text}"
    return attrs.evolve(result, text=text, _blocks=blocks)


def map_blocks(result: ToolResult, change: Callable[[Block], Block]) -> ToolResult:
    """The result with a function applied to each of its content blocks."""
    return attrs.evolve(result, _blocks=tuple(map(change, result._blocks)))  # noqa: SLF001


def failure(call: ToolCall, error: Failure, exception: BaseException | None = None) -> ToolResult:
    """Make the result of a call that failed.

    Args:
        call: The call.
        error: Why it failed.
        exception: What was raised, for the host.

    Returns:
        The result, with the text that the model reads.
    """
    text = f"Error ({error.code}): {error.message}"
    if error.suggestion and not error.problems:
        text += f"\n{error.suggestion}"
    return ToolResult(call, "error", _encodable(text), error=error, exception=exception)


def waiting(suspension: Suspension) -> ToolResult:
    """The result of a call that is not settled."""
    if suspension.kind != "outcome_unknown":
        text = f"The call is suspended ({suspension.kind}), and has no result yet."
        return ToolResult(suspension.call, "suspended", text, suspension=suspension)
    error = Failure(
        "outcome_unknown",
        "This call was started and then interrupted, so the action may have happened.",
        "Do not repeat it before somebody has checked.",
    )
    return attrs.evolve(failure(suspension.call, error), suspension=suspension)


def _as_block(item: object, position: int) -> Block:
    if isinstance(item, Image | Audio | File):
        return item
    try:
        return Text(_as_text(item.text if isinstance(item, Text) else dump_result(item)))
    except Exception as error:
        raise located(error, position)  # noqa: B904


def _as_text(data: object) -> str:
    if plain := write_plain(data):
        return plain[0]
    return _encodable(data if isinstance(data, str) else _encode(data))


def _text_of(blocks: Sequence[Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, Text))


def _encodable(text: str) -> str:
    # A lone surrogate, as in a file name that is not UTF-8, would fail the provider's request.
    return text if text.isascii() else text.encode(errors="replace").decode()
