import os
from dataclasses import dataclass

import anyio
import pytest

from tests.code_mode.shop import shop
from tool4py import DefinitionError, Hook, Image, SchemaTool, ToolError, injected, param, tool
from tool4py.code_mode import RunCode, _sandbox

pytestmark = pytest.mark.anyio

EMAIL = 'await send_email(to="ana")\n'
ACTED = 'These calls had already acted, so do not repeat them:\n- send_email(to="ana")'


@pytest.mark.parametrize(
    ("code", "text", "data"),
    [
        ('await price(order="A") + 1', "11", 11),
        ('print("a", 1)', "a 1", "a 1"),
        ('print("a")\nreturn {"n": (1, 2)}', 'a\n{"n":[1,2]}', {"n": [1, 2]}),
        ("x = 1", "The script ended, and neither called a tool nor printed.", None),
        ("import datetime\ndatetime.date(2030, 1, 2)", "2030-01-02", "2030-01-02"),
        ("list(map(str, filter(None, [0, 1])))", '["1"]', ["1"]),
        (
            'import asyncio\nasync def f():\n  return await price(order="A")\nasyncio.run(f())',
            "10",
            10,
        ),
        (
            'import asyncio\nt = asyncio.create_task(price(order="A"))\n'
            "await asyncio.sleep(0.01)\nawait t",
            "10",
            10,
        ),
    ],
)
async def test_the_model_gets_what_the_script_prints_and_returns(run, code, text, data):
    result = await run(code)
    assert (result.text, result.data) == (text, data)


async def test_each_call_takes_the_whole_pipeline_under_its_own_key(effects):
    @dataclass
    class User:
        name: str

    @tool(read_only=True)
    def rows(
        n: int, team: str, key: str = param(secret=True), user: User = injected()
    ) -> list[str]:
        return [f"{user.name} {key}"] * n

    class Watch(Hook):
        def after_call(self, call, result):
            effects.append((call.name, call.key, bool(result.repairs)))

    toolkit = shop(None, hooks=[Watch()], max_output=100)
    toolkit.add(rows, presets={"key": "sk-0123456789"})
    toolkit.restrict("rows", {"team": ["a"]})
    code = """
found = await rows(n="5000", team="a")
try:
    await rows(n=1, team="ab"[len(found) > 0])
except ToolError as error:
    print("invalid_arguments" in str(error))
len(found), found[-1].replace("-", " ")"""
    result = await toolkit.call("run_code", {"code": code}, context=[User("ana")])
    assert result.text == 'True\n[5000,"ana [redacted]"]'
    (_, first, repaired), (_, second, _), _ = effects
    assert repaired and first and second and first != second


async def test_gathered_calls_run_at_once(toolkit, run):
    arrived, together = [], anyio.Event()

    @tool
    async def meet(n: int) -> int:
        arrived.append(n)
        if len(arrived) == 3:
            together.set()
        await together.wait()
        return n

    toolkit.add(meet)
    code = "import asyncio\nawait asyncio.gather(*[meet(n=n) for n in range(3)])"
    assert (await run(code)).data == [0, 1, 2]


async def test_a_call_runs_only_when_it_is_awaited(run, effects):
    code = 'later = send_email(to="bo")\n' + EMAIL + "if not later:\n  await later"
    result = await run(code)
    assert effects == ["email ana"]
    assert f"without awaiting a call to send_email, so that did not run.\n{ACTED}" in result.text


async def test_names_that_python_does_not_allow_get_others(toolkit, run):
    fields = {"properties": {"from": {}, "X-Id": {}, "X_Id": {}}}
    for name in ("mail.send", "mail_send", "print"):
        toolkit.add(SchemaTool(name, "", fields, lambda arguments, name=name: [name, arguments]))
    code = "[await mail_send_(from_=1, X_Id_=2, X_Id=3), await mail_send(), await print_()]"
    assert (await run(code)).data == [
        ["mail.send", {"from": 1, "X-Id": 2, "X_Id": 3}],
        ["mail_send", {}],
        ["print", {}],
    ]


async def test_an_exception_gives_its_line_and_what_had_acted(run):
    result = await run(
        EMAIL + 'await price(order="A")\nprint("so far")\nawait price(order="missing")'
    )
    assert result.text == (
        "Error (script_error): The script raised RuntimeError: price: Error (not_found): There is "
        f'no such order.\n  line 4: await price(order="missing")\n{ACTED}\nIt printed:\nso far'
    )


async def test_a_write_that_failed_may_have_acted_but_one_that_was_refused_has_not(toolkit, run):
    @tool
    def ship(n: int) -> None:
        raise ToolError("The label did not print.")

    toolkit.add(ship)
    code = "import asyncio\nawait asyncio.gather(*[ship(n=n) for n in [1, 'x']])"
    assert (await run(code)).text.endswith("before you repeat them:\n- ship(n=1): tool_error")


async def test_a_script_cannot_retry_a_write_whose_outcome_is_unknown(toolkit, run, effects):
    @tool(timeout=0.05)
    async def pay() -> None:
        effects.append("pay")
        await anyio.sleep_forever()

    toolkit.add(pay)
    result = await run("for _ in range(3):\n  try:\n    await pay()\n  except Exception:\n    pass")
    assert (result.error.code, effects) == ("outcome_unknown", ["pay"])


@pytest.mark.parametrize("key", [None, "request-1"])
async def test_the_toolkits_timeout_lists_what_had_acted(effects, key):
    @tool(timeout=60)
    async def hang() -> None:
        await anyio.sleep_forever()

    toolkit = shop(effects.append, timeout=1.5)
    toolkit.add(hang)
    code = EMAIL + 'import asyncio\nawait asyncio.gather(refund(order="A", cents=1), hang())'
    result = await toolkit.call("run_code", {"code": code}, key=key)
    assert result.error.code == "timeout"
    assert ACTED in result.text and "- hang(): outcome_unknown" in result.text
    assert "approval" not in [each.kind for each in await toolkit.pending()]


async def test_media_are_not_dropped_in_silence(toolkit, run):
    toolkit.add(tool(lambda: Image(b"\x89PNG", "image/png"), name="shot", read_only=True))
    assert "shot() gave media, which a script cannot get." in (await run("await shot()")).text


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        (
            "while True:\n  try:\n    while True: pass\n  except BaseException: pass",
            "timeout",
            "limit of 0.5 s",
        ),
        ("x = []\nwhile True: x.append('a' * 1_000_000)", "limit_exceeded", "bytes of memory"),
        ("'a' * 10**12", "limit_exceeded", "bytes of memory"),
        ("import time\ntime.sleep(1000)", "timeout", "may sleep for 60 s"),
        ("while True: await price(order='A')", "limit_exceeded", "at most 5 calls"),
        (
            "import asyncio\nawait asyncio.gather(*[send_email(to='x') for _ in range(5)])",
            "limit_exceeded",
            "at most 5 calls",
        ),
        ("while True: print('a' * 100)", "limit_exceeded", "printed more than 1,000"),
        (
            "x = [1]\nfor _ in range(50): x = [x, x]\nx",
            "limit_exceeded",
            "limit of 1,000 characters",
        ),
        ("x = [1]\nfor _ in range(100): x = [x]\nx", "limit_exceeded", "64 levels"),
        ("def f(): f()\nf()", "script_error", "RecursionError"),
        ("b'bytes'", "script_error", "JSON cannot hold a value of the type bytes"),
        ("open('/etc/hostname').read()", "script_error", "no files, network or environment"),
        ("import os\nos.getenv('HOME')", "script_error", "no files, network or environment"),
        ("import socket", "script_error", "No module named 'socket'"),
    ],
)
async def test_a_limit_gives_a_clear_error(effects, code, error, message):
    limits = {"time_limit": 0.5 if "pass" in code else 10, "max_memory": 20_000_000}
    toolkit = shop(effects.append, limits | {"max_calls": 5, "max_output": 1000})
    result = await toolkit.call("run_code", {"code": EMAIL + code})
    assert (result.error.code, effects) == (error, ["email ana"])
    assert message in result.text and ACTED in result.text


@pytest.mark.parametrize("name", ["run_code", "read_output", "wipe"])
@pytest.mark.parametrize("call", ["await {}()", "await eval('_tool4py_call')({!r}, (), {{}})"])
async def test_a_script_reaches_only_the_active_tools(effects, name, call):
    toolkit = shop(None, meta_tools=True)
    toolkit.add_group("admin", "Dangerous.", active=False)
    toolkit.add(tool(lambda: effects.append("wiped"), name="wipe"), group="admin")
    for code in (call.format(name), f'await eval("_tool4py_call({name!r}, (), {{}})")'):
        result = await toolkit.call("run_code", {"code": code})
        assert "not defined" in result.text or "no such tool" in result.text
    assert effects == []


async def test_a_preset_can_be_neither_read_nor_set(toolkit, run):
    @tool
    def login(region: str, key: str = param(secret=True)) -> bool:
        return True

    toolkit.add(login, presets={"key": "sk-0123456789", "region": "north"})
    assert "async def login() -> bool: ..." in toolkit.describe()[3].description
    assert (await run("await login(region='south')")).error.code == "invalid_script"
    assert "invalid_arguments" in (await run("await login(**dict([('region', 's')]))")).text
    seen = (await run("await login()\nstr([login, locals()])")).text
    assert "sk-0123456789" not in seen and "north" not in seen


async def test_cancelling_ends_the_scripts_process(toolkit, monkeypatch):
    sandboxes, started = [], anyio.Event()
    enter = _sandbox.Sandbox.__enter__
    monkeypatch.setattr(_sandbox.Sandbox, "__enter__", lambda s: sandboxes.append(s) or enter(s))
    toolkit.add(RunCode(time_limit=1000), replace=True)
    toolkit.add(tool(lambda: started.set(), name="start", blocking=False))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(toolkit.call, "run_code", {"code": "await start()\nwhile True: pass"})
        await started.wait()
        while not sandboxes[0]._busy.locked():
            await anyio.sleep(0.001)
        tasks.cancel_scope.cancel()
    with pytest.raises(ProcessLookupError):
        while True:
            os.kill(sandboxes[0]._pid, 0)
            await anyio.sleep(0.01)


@pytest.mark.parametrize("limit", [{"time_limit": 0}, {"max_calls": 1.5}, {"max_memory": None}])
def test_a_wrong_limit_raises(limit):
    with pytest.raises(DefinitionError, match="above zero"):
        RunCode(**limit)
