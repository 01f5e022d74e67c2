"""Taking secrets out of what a tool gives back."""

import contextlib
import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

import attrs

from .._errors import DefinitionError
from .._params.dumping import dump
from .._params.result_dumping import dump_result
from .._tool.content import Block, File, Text
from .._tool.decorator import tools_of
from .._tool.kinds import kind_of
from .._tool.results import ToolResult, map_blocks, success
from .._tool.tool import Tool

MARK = "[redacted]"
_SHORTEST = 8
# The name is unlikely to be one that a user's tool has.
DECLARED = "_tool4py_secrets"


@attrs.frozen(slots=False, repr=False)
class Redactor:
    """Finds secrets as they are, and escaped for JSON, a URL or a repr. False if it has none."""

    secrets: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.secrets)

    def plus(self, values: Iterable[object], shortest: int = _SHORTEST) -> "Redactor":
        found = {text for value in values for text in _texts(value) if len(text) >= shortest}
        return self if found <= self.secrets else Redactor(self.secrets | found)

    @functools.cached_property
    def _pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self.secrets, key=len, reverse=True)
        return re.compile("|".join(map(_pattern_for, longest_first)))

    def union(self, other: "Redactor") -> "Redactor":
        return _redactor(self.secrets | other.secrets)

    def text(self, text: str) -> str:
        return self._pattern.sub(MARK, text) if self.secrets else text

    def data(self, value: Any) -> Any:
        """Redact a value made of JSON types."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self.data(item) for key, item in value.items()}
        return MARK if type(value) is int and str(value) in self.secrets else value

    def result(self, result: ToolResult) -> ToolResult:
        data = self.data(dump_result(result.data))
        # Cutting a secret out of the JSON text could cut an escape in two.
        if data != result.data and result.text == success(result.call, result.data, []).text:
            result = attrs.evolve(result, text=success(result.call, data, []).text)
        if error := result.error:
            # Programs read the code, and a short secret would match a part of it by chance.
            code = _redactor(frozenset(s for s in self.secrets if len(s) >= _SHORTEST))
            error = attrs.evolve(
                self._fields(error),
                code=code.data(error.code),
                problems=[self._fields(problem) for problem in error.problems],
            )
        if waiting := result.suspension:
            call = attrs.evolve(waiting.call, arguments=self.data(waiting.call.arguments))
            waiting = attrs.evolve(waiting, call=call, data=self.data(waiting.data))
        return attrs.evolve(
            map_blocks(result, self._block),
            text=self.text(result.text),
            data=data,
            artifact=self.data(dump_result(result.artifact)),
            error=error,
            suspension=waiting,
            repairs=[self.text(repair) for repair in result.repairs],
        )

    def _fields(self, record: Any) -> Any:
        values = attrs.asdict(record, recurse=False).items()
        return attrs.evolve(record, **{k: self.text(v) for k, v in values if isinstance(v, str)})

    def _block(self, block: Block) -> Block:
        if isinstance(block, File):
            # A file that is text may reach the model as text.
            with contextlib.suppress(UnicodeDecodeError):
                block = attrs.evolve(block, data=self.text(block.data.decode()).encode())
        redacted: Block = self._fields(block) if isinstance(block, Text | File) else block
        return redacted


@functools.lru_cache(maxsize=256)
def _redactor(secrets: frozenset[str]) -> Redactor:
    return Redactor(secrets)  # Cached, since its pattern takes time to compile.


def declare_secrets(owner: object, *values: object, errors_only: bool = False) -> None:
    """Name the secrets that a tool holds itself, so that a toolkit redacts them from its output.

    Call this in the tool's ``__init__``, and again whenever it gets a new token. The secrets are
    redacted, in their escaped forms too, from this tool's results, errors, progress reports and
    logged exceptions. One of under 8 characters would match by chance, so it is redacted from
    errors and logs alone, and not inside a longer word.

    Args:
        owner: The tool that holds the secrets, or an object whose ``@tool`` methods do.
        values: The secrets. `None` and empty text are skipped.
        errors_only: Whether to leave successful results alone. This is for a secret that a
            result cannot echo, and that may be an ordinary word, such as a database's password.

    Raises:
        DefinitionError: `owner` is neither of those, or has no ``__dict__`` to keep them in.
    """
    tool = owner if isinstance(owner, Tool) else next(iter(tools_of(owner)), None)
    if tool is None:
        raise DefinitionError("declare_secrets() takes the tool first, and then its secrets")
    holder = secret_holder(tool)
    if not isinstance(holder, dict):
        raise DefinitionError(
            "declare_secrets() keeps the secrets on the object that has the @tool methods, and "
            "this one has no __dict__; define its class without slots"
        )
    in_results, in_errors = holder.get(DECLARED, (Redactor(), Redactor()))
    in_results = in_results if errors_only else in_results.plus(values)
    holder[DECLARED] = in_results, in_errors.plus(values, shortest=1)


def secret_holder(tool: Tool[Any]) -> Mapping[str, Any]:
    """Where a tool's declared secrets are. A method's tool is made anew at each access."""
    owner = getattr(kind_of(tool).decorated_function, "__self__", tool)
    return getattr(owner, "__dict__", MappingProxyType({}))


def _texts(value: object) -> Iterator[str]:
    """Each piece of a secret that could turn up in output."""
    if reveal := getattr(type(value), "get_secret_value", None):
        value = reveal(value)  # pydantic's secrets may hold bytes.
    if isinstance(value, bytes):
        yield from (repr(value)[2:-1], value.decode(errors="replace"))
    try:
        value = dump(value)
    except (TypeError, RecursionError):
        return
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        # A key that was read from a file ends in a line break, which its user will strip.
        yield from (str(value), str(value).strip())


def _pattern_for(secret: str) -> str:
    pattern = "".join(map(_spellings, secret))
    # A short one, such as the dummy key of a local server, is part of many words.
    return pattern if len(secret) >= _SHORTEST else rf"(?<![A-Za-z_]){pattern}(?![A-Za-z_])"


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    octets = character.encode(errors="surrogatepass").hex(" ").split()
    coded = ["".join(rf"\\{{1,4}}u{u}" for u in units), "".join(f"%(?:25)?{o}" for o in octets)]
    escaped = {json.dumps(character)[1:-1], repr(character)[1:-1]} - {character}
    options = [
        # The traceback of an exception group gives each line a margin.
        *[rf"{character} +\| "] * (character in "\r\n"),
        f"(?i:{'|'.join(coded)})",
        *(rf"\\{{1,4}}{re.escape(each[1:])}" for each in sorted(escaped) if each[1] != "u"),
        r"\\{0,3}" * (character in "/'") + re.escape(character),
        *[r"\+"] * (character == " "),
    ]
    return f"(?:{'|'.join(options)})"
