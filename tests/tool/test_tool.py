import abc
import dataclasses
import functools
import threading
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Annotated, Generic, TypeVar

import anyio
import pytest

from tool4py import (
    Audio,
    DefinitionError,
    Image,
    SchemaTool,
    Skill,
    Text,
    Tool,
    Toolkit,
    ToolParam,
    param,
    tool,
)

P = TypeVar("P", bound=ToolParam)


class Count(ToolParam):
    n: int


def call(item, arguments=None):
    toolkit = Toolkit([item])
    return toolkit.sync.call(toolkit.tools()[0].name, arguments)


def plain(self, params):
    return list(range(params.n))


async def coroutine(self, params):
    await anyio.sleep(0)
    return list(range(params.n))


def generator(self, params):
    yield from range(params.n)


async def async_generator(self, params):
    for n in range(params.n):
        yield n


@functools.wraps(coroutine)
def decorated(self, params):
    return coroutine(self, params)


@pytest.mark.anyio
@pytest.mark.parametrize("body", [plain, coroutine, generator, async_generator, decorated])
async def test_execute_may_be_sync_async_or_a_generator(body):
    class RangeTool(Tool[Count]):
        execute = body

    result = await Toolkit([RangeTool()]).call("range", '{"n": 3}')
    assert (result.status, result.data, result.text) == ("ok", [0, 1, 2], "[0,1,2]")


@pytest.mark.anyio
@pytest.mark.parametrize("blocking", [True, False])
async def test_blocking_picks_the_thread(blocking):
    @tool(blocking=blocking)
    def where():
        return threading.get_ident()

    assert ((await Toolkit([where]).call("where")).data != threading.get_ident()) is blocking


def test_names_descriptions_and_params_come_from_the_class_and_its_bases():
    class Base(Tool[P], abc.ABC):
        """Echo the
        arguments."""

        @abc.abstractmethod
        def shout(self): ...

        def execute(self, params):
            return params

    @dataclasses.dataclass
    class HTTPEchoTool(Base[Count]):
        def shout(self): ...

    class Open(Base[P], Generic[P]):
        def shout(self): ...

    assert (HTTPEchoTool.name, HTTPEchoTool().description) == ("http_echo", "Echo the\narguments.")
    assert call(HTTPEchoTool(), {"n": 1}).data == call(Open[Count](), {"n": 1}).data == {"n": 1}
    assert call(Open[ToolParam]()).data == {}
    with pytest.raises(DefinitionError, match="does not name its parameter class"):
        Toolkit([Open()])


def test_a_function_is_a_tool_and_still_a_function():
    @tool(read_only=True)
    def scale(a: int, /, b: Annotated[int, param("Own", ge=1)], c: int = param(default=2)) -> int:
        """Multiply.

        Args:
            a: The first.
            b: Not this.
            c: The third.
        """
        return a * b * c

    [schema] = Toolkit([scale]).schemas("mcp")
    described = [field["description"] for field in schema["inputSchema"]["properties"].values()]
    assert (schema["description"], described) == ("Multiply.", ["The first.", "Own", "The third."])
    assert schema["annotations"] == {"readOnlyHint": True}
    assert scale(2, 3) == call(scale, {"a": 2, "b": 3}).data == 12


class Counter:
    total = 0

    @tool
    def bump(self, by: int) -> int:
        self.total += by
        return self.total

    @tool(name="peek")
    async def read(self) -> int:
        return self.total


def test_methods_are_bound_to_their_object():
    first, second = Counter(), Counter()
    toolkit = Toolkit([first])
    toolkit.add(Skill("Other", "Counts", [second]), prefix="other_")
    toolkit.sync.call("bump", {"by": 2})
    assert second.bump(5) == 5
    assert [toolkit.sync.call(name).data for name in ("peek", "other_peek")] == [2, 5]


def test_a_schema_tools_handler_gets_the_validated_dict():
    schema = {"properties": {"n": {"type": "integer"}, "x": {"type": "number", "default": "bad"}}}
    result = call(SchemaTool("raw", "", schema, repr), '{"n": 3.0, "x": 3.0, "open": 1.50}')
    assert result.text == "{'n': 3, 'x': 3.0, 'open': 1.5}"
    assert "Use an object" in call(SchemaTool("raw", "", schema, repr), "[4]").text


@dataclasses.dataclass
class Bill:
    total: Decimal
    due: date


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("北京", "北京"),
        (None, "null"),
        ({"城": {2, 1}, 3: (float("nan"),)}, '{"城":[1,2],"3":["NaN"]}'),
        (Bill(Decimal("1.50"), date(2030, 1, 1)), '{"total":"1.50","due":"2030-01-01"}'),
        (Text("as is"), "as is"),
        ("a\udc80", "a?"),
    ],
    ids=ascii,
)
def test_a_returned_value_is_rendered_as_text_and_data(value, text):
    result = call(SchemaTool("give", "", {}, lambda _: value))
    assert (result.text, result.content) == (text, [Text(text)])


def test_content_blocks_keep_their_order():
    result = call(SchemaTool("give", "", {}, lambda _: ["a", Image(b"1"), {"b": 1}, Audio(b"2")]))
    assert result.content == [Text("a"), Image(b"1"), Text('{"b":1}'), Audio(b"2")]
    assert result.text == 'a\n{"b":1}'


def test_the_return_annotation_gives_the_output_schema():
    @tool
    def bill() -> "Bill": ...

    @tool
    def picture() -> Iterator[Image]: ...

    @tool
    def unknown() -> "Unknown": ...  # noqa: F821

    schemas = Toolkit([bill, picture, unknown]).schemas("mcp")
    assert schemas[0]["outputSchema"]["required"] == ["total", "due"]
    assert ["outputSchema" in schema for schema in schemas] == [True, False, False]


class Idle(Tool[Count]):
    pass


class Deaf(Tool[Count]):
    def execute(self): ...


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (Idle, "Idle has no execute"),
        (Deaf, "must take one argument"),
        (lambda: Idle, "pass an instance"),
        (lambda: plain, "decorate it with @tool"),
        (lambda: Counter.bump, "add the object"),
        (lambda: tool(lambda x: x), "has no type"),
        (lambda: tool(lambda *x: x), r"\* or \*\*"),
        (lambda: tool(lambda: 1, readonly=True), "no setting 'readonly'"),
        (lambda: SchemaTool("", "", {}, dict), "name"),
        (lambda: SchemaTool("s", "", {"type": "array"}, dict), "type object"),
        (lambda: SchemaTool("s", "", {"required": True}, dict), "tool 's'.*at required"),
        (lambda: Skill("S", "", [Counter(), Counter()]), "already a tool named 'bump'"),
    ],
)
def test_a_wrong_definition_raises_and_names_the_fix(make, words):
    toolkit = Toolkit()
    with pytest.raises(DefinitionError, match=words):
        toolkit.add(make())
    assert toolkit.tools() == []


def test_class_methods_dataclasses_and_bare_generators_work_as_tools():
    class Shop:
        @classmethod
        @tool
        def hours(cls) -> Iterator:
            yield cls.__name__

    @dataclasses.dataclass
    class Named(Tool[Count]):
        name: str
        url: str
        execute = plain

    toolkit = Toolkit([Shop(), Named("named", "")])
    assert [schema["name"] for schema in toolkit.schemas("mcp")] == ["hours", "named"]
    assert toolkit.sync.call("hours").data == ["Shop"]


def test_a_functions_params_compare_hash_and_print_as_a_classs_do():
    @tool
    def send(to: str, key: str = param(secret=True), copies: int = 1) -> None: ...

    make = send.params_class
    first, same = make(to="a", key="hidden"), make(copies=1, key="hidden", to="a")
    assert len({first, same, make(to="b", key="hidden")}) == 2
    assert repr(first) == "send_params(to='a', copies=1)"
