"""Scripts in the styles that models write, with the mistakes that they make."""

import pytest

from tool4py import tool

pytestmark = pytest.mark.anyio

HELPER = "async def mail(to):\n    await send_email(to=to)\n"
ACTED = 'These calls had already acted, so do not repeat them:\n- send_email(to="ana")'


@pytest.mark.parametrize(
    ("code", "data"),
    [
        ('```python\nawait price(order="A")\n```', 10),
        ('\n  ```\r\n  n = await price(order="A")\r\n  n\r\n  ```\n', 10),
        ('    if True:\n        n = await price(order="A")\n\n    n', 10),
        ('"""a\r\n  \r\n```\r\n"""', "a\n  \n```\n"),
        ('json.dumps(await asyncio.gather(price(order="A")))', "[10]"),
        ('asyncio.run(price(order="A"))', 10),
        ('type = dict = str = iter = 1\nawait price(order="A")', 10),
        ("async def é(n): return n\nawait asyncio.gather(é('ü'), é(await é(2)))", ["ü", 2]),
        ("async def f(): pass\ndef g(f): return f([1])\ng(len)", 1),
        ("[ValueError('No.')]", ["No."]),
    ],
)
async def test_a_script_runs_as_it_was_meant(run, code, data):
    result = await run(code)
    assert (result.status, result.data) == ("ok", data), result.text


async def test_an_error_shows_the_line_as_it_was_written(run):
    result = await run(f"```python\n{HELPER}[mail('a'), 1 / 0]\n```")
    assert "\n  line 4: [mail('a'), 1 / 0]\n" in result.text


@pytest.mark.parametrize(
    "code",
    [
        "sent = mail('ana')",
        "[mail(to) for to in ['ana']]",
        "task = asyncio.create_task(mail('ana'))",
        "both = asyncio.gather(mail('ana'), mail('bo'))",
    ],
)
async def test_a_helper_that_was_not_awaited_is_not_a_success(run, effects, code):
    result = await run(f"{HELPER}{code}\n'Sent.'")
    assert (result.error.code, effects) == ("script_error", [])
    assert "without awaiting a call to mail, so that did not finish." in result.text


async def test_a_task_may_finish_while_the_script_sleeps(run, effects):
    result = await run(f"{HELPER}t = asyncio.create_task(mail('ana'))\nawait asyncio.sleep(0.01)")
    assert (result.status, effects) == ("ok", ["email ana"])


@pytest.mark.parametrize("call", ["send_email(to='ana')", "mail('ana')"])
async def test_a_failure_that_is_caught_does_not_hide_what_had_acted(run, call):
    gather = f"await asyncio.gather(price(order='missing'), {call})"
    result = await run(f"{HELPER}try:\n    {gather}\nexcept ToolError:\n    print('It failed.')")
    assert (result.status, result.text) == ("ok", f"It failed.\n{ACTED}")


@pytest.mark.parametrize(
    "value", ["{'0': 1}.keys()", "{1: '0'}.values()", "map(str, [0])", "iter(['0'])", "range(1)"]
)
async def test_an_iterable_argument_is_a_list_and_not_its_repr(toolkit, run, value):
    @tool
    def tag(ids: list[str]) -> list[str]:
        return ids

    toolkit.add(tag)
    assert (await run(f"await tag(ids={value})")).data == ["0"]


@pytest.mark.parametrize(
    "value",
    ["price(order='A')", "f\"{price(order='A')}\"", "mail('a')", "price", "re.match('a', 'a')"],
)
async def test_a_tool_is_not_run_with_the_repr_of_an_object(run, effects, value):
    result = await run(f"import asyncio\n{HELPER}await send_email(to={value})")
    assert ("raised TypeError" in result.text, effects) == (True, [])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("from asyncio import gather\nawait gather(return_exceptions=True)", "takes no keywords"),
        ("async def f():\n  price = await price(order='A')", "a variable hides the tool `price`"),
        ("10**5000", "too many digits"),
    ],
)
async def test_a_mistake_is_named(run, code, message):
    assert message in (await run(code)).error.message
