import functools
import inspect
import sqlite3
import typing
from functools import partial, partialmethod, update_wrapper, wraps
from typing import Annotated

import pytest

from tool4py import DefinitionError, SchemaTool, Tool, Toolkit, ToolParam, injected, param, tool
from tool4py.extend import declare_secrets

KEY = "sk-live-0123456789"
Limit = int


def orders(shop: str, status: str, limit: "Limit" = 5) -> "list[str]":
    """List the orders.

    Args:
        shop: Whose orders.
        status: Which orders.
    """
    return [shop, status, str(limit)]


def logged(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def with_signature(function):
    wrapper = logged(function)
    wrapper.__signature__ = inspect.signature(function)
    return wrapper


def run(function, /, *args, **kwargs):
    return function(*args, **kwargs)


def wrapped(function, *args, **kwargs):
    return update_wrapper(partial(function, *args, **kwargs), function)


class Shop:
    def orders(self, shop: str, status: str, limit: "Limit" = 5) -> "list[str]":
        return orders(shop, status, limit)

    orders.__doc__ = globals()["orders"].__doc__
    by_keyword = partialmethod(orders, shop="mine")
    by_position = partialmethod(orders, "mine")


class ToolShop:
    by_keyword = tool(partialmethod(Shop.orders, shop="mine"))
    by_position = tool(partialmethod(tool(Shop.orders), "mine"), name="second")


SPELLINGS = {
    "keyword": partial(orders, shop="mine"),
    "position": partial(orders, "mine"),
    "wrapped keyword": wrapped(orders, shop="mine"),
    "wrapped position": wrapped(orders, "mine"),
    "nested": partial(wrapped(orders, "mine")),
    "wrapped twice": wrapped(wrapped(orders, "mine")),
    "flattened": wrapped(partial(orders, "mine")),
    "bound again": partial(wrapped(orders, shop="theirs"), shop="mine"),
    "decorated": logged(partial(orders, shop="mine")),
    "decorated twice": logged(logged(partial(orders, "mine"))),
    "decorated and wrapped": logged(wrapped(orders, "mine")),
    "decorated with a signature": with_signature(partial(orders, shop="mine")),
    "of a decorator": wrapped(with_signature(orders), "mine"),
    "as a decorator": wraps(orders)(partial(run, orders, shop="mine")),
    "of a tool": partial(tool(orders), shop="mine"),
    "wrapped tool": wrapped(tool(orders), "mine"),
    "tool of a partial": tool(partial(orders, "mine")),
    "method": partial(Shop().orders, "mine"),
    "wrapped method": wrapped(Shop().orders, shop="mine"),
    "method and object": partial(Shop.orders, Shop(), "mine"),
    "partialmethod keyword": Shop().by_keyword,
    "partialmethod position": Shop().by_position,
    "partialmethod and object": partial(Shop.by_position, Shop()),
    "partialmethod tool": ToolShop().by_keyword,
    "partialmethod of a tool": ToolShop().by_position,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_partial_hides_what_it_binds(spelling):
    made = tool(SPELLINGS[spelling], name="orders" if "of a tool" in spelling else None)
    toolkit = Toolkit([made])
    [info] = toolkit.describe()
    assert (info.name, info.description) == ("orders", "List the orders.")
    assert list(info.parameters["properties"]) == ["status", "limit"]
    assert info.parameters["properties"]["status"]["description"] == "Which orders."
    assert info.output_schema == {"type": "array", "items": {"type": "string"}}
    assert toolkit.sync.call("orders", {"status": "new"}).data == ["mine", "new", "5"]
    assert not toolkit.sync.call("orders", {"status": "new", "shop": "theirs"}).ok
    assert made(status="new", limit=1) == ["mine", "new", "1"]
    assert list(inspect.signature(made).parameters) == ["status", "limit"]
    assert typing.get_type_hints(made) == {"status": str, "limit": int, "return": list[str]}


def test_an_objects_partialmethods_are_its_tools():
    toolkit = Toolkit([ToolShop()])
    for name in ("orders", "second"):
        assert toolkit.sync.call(name, {"status": "new"}).data == ["mine", "new", "5"]
    with pytest.raises(DefinitionError, match="is a method"):
        Toolkit([ToolShop.by_keyword])


def test_a_repair_does_not_reach_a_bound_value():
    toolkit = Toolkit([tool(wrapped(orders, shop="mine"), read_only=True)])
    result = toolkit.sync.call("orders", {"status": "new", "shop": "theirs"})
    assert not result.ok or result.data[0] == "mine"
    with pytest.raises(DefinitionError, match="matches no field"):
        Toolkit().add(tool(partial(orders, shop="mine")), presets={"shop": "theirs"})


def test_a_partials_own_name_and_docstring_win():
    mine = partial(orders, "mine")
    mine.__name__, mine.__doc__ = "my_orders", "List my orders."
    assert (tool(mine).name, tool(mine).description) == ("my_orders", "List my orders.")
    assert tool(logged(mine)).name == "my_orders"
    assert tool(partial(lambda x: x, 1)).description == ""


@pytest.mark.anyio
@pytest.mark.parametrize("bind", [partial, wrapped, lambda *args: logged(partial(*args))])
async def test_a_bound_parameter_needs_no_schema_and_the_function_may_be_async(bind):
    async def count(db: sqlite3.Connection, untyped, gone: "Gone", n: int):  # noqa: F821
        return [db, untyped, gone, n]

    async def stream(db: sqlite3.Connection, n: int):
        yield n

    toolkit = Toolkit([tool(bind(count, 1, 2, 3)), tool(bind(stream, None))])
    assert (await toolkit.call("count", {"n": 4})).data == [1, 2, 3, 4]
    assert (await toolkit.call("stream", {"n": 4})).data == [4]


def test_a_partial_may_bind_a_keyword_of_a_decorator_or_of_a_callable_object():
    @wraps(orders)
    def retrying(*args, tries, **kwargs):
        return [tries, *orders(*args, **kwargs)]

    class Finder:
        def __call__(self, shop: str, status: str):
            return [2, shop]

    find = partial(Finder(), "mine")
    find.__name__ = "orders"
    for function in (wrapped(retrying, shop="mine", tries=2), find):
        result = Toolkit([tool(function)]).sync.call("orders", {"status": "new"})
        assert result.data[:2] == [2, "mine"]


def test_a_partial_of_a_tool_keeps_its_settings():
    @tool(name="pay_back", description="Pay back.", requires_approval=True, timeout=3)
    def refund(shop: str, cents: int = param(default=1)) -> int:
        return cents

    mine = tool(partial(refund, shop="mine"), timeout=4)
    assert (mine.name, mine.description, mine.timeout, mine()) == ("pay_back", "Pay back.", 4, 1)
    assert Toolkit([mine]).sync.call("pay_back", {}).status == "suspended"


def test_a_bound_secret_is_redacted():
    def first(key: str = param(secret=True)) -> str:
        return key

    def second(key: Annotated[str, param(secret=True)]) -> str:
        return key

    class Client:
        def __init__(self):
            declare_secrets(self, KEY)

        @tool
        def third(self, prefix: str) -> str:
            return prefix + KEY

    for function in (partial(first, key=KEY), partial(second, KEY), partial(Client().third, "")):
        made = tool(function)
        assert Toolkit([made]).sync.call(made.name, {}).text == "[redacted]"


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (partial(orders, shpo=KEY), "does not fit.*shpo"),
        (partial(orders, KEY, 2, 3, 4), "does not fit"),
        (partial(orders, KEY, shop=KEY), "does not fit"),
        (partial(Shop, KEY), "takes a function"),
        (partialmethod(classmethod(orders), KEY), "classmethod"),
    ],
)
def test_a_wrong_partial_is_refused_without_showing_its_values(function, words):
    with pytest.raises(DefinitionError, match=words) as caught:
        tool(function)
    assert KEY not in str(caught.value)


def by_default(arguments, user: Shop = injected()): ...
def optional(arguments, *, user: Shop | None = injected(default=None)): ...
def annotated(arguments, user: "Annotated[Shop, injected()]"): ...
def secret(arguments, user: str = param(secret=True)): ...
def alone(user: Shop = injected()): ...


@pytest.mark.parametrize("wrap", [lambda handler: handler, logged, functools.partial])
@pytest.mark.parametrize("handler", [by_default, optional, annotated, secret, alone])
def test_a_handler_cannot_ask_for_hidden_values(handler, wrap):
    with pytest.raises(DefinitionError, match=r"cannot fill 'user'; write it as a @tool"):
        SchemaTool("raw", "", {}, wrap(handler))


def test_a_handler_may_have_such_a_value_bound():
    toolkit = Toolkit([SchemaTool("raw", "", {}, partial(by_default, user=Shop()))])
    assert toolkit.sync.call("raw", {}).ok


def test_an_execute_method_cannot_ask_for_hidden_values():
    class Typed(Tool[ToolParam]):
        def execute(self, params, user: Shop = injected()): ...

    class Raw(SchemaTool):
        execute = Typed.execute

    with pytest.warns(UserWarning, match=r"injected\(\) cannot fill 'user'"):
        Toolkit([Typed()])
    with pytest.raises(DefinitionError, match=r"injected\(\) cannot fill 'user'"):
        Toolkit([Raw("raw", "", {})])
