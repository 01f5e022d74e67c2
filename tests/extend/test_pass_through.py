import contextlib

import pytest

from tool4py import DefinitionError, Hook, Toolkit, tool
from tool4py.extend import CALLER_CANCELLED, PassThrough, ticket_for_key

pytestmark = pytest.mark.anyio


class Pause(Exception):
    pass


class Watch(Hook):
    def __init__(self):
        self.errors = []

    def around_call(self, call):
        return contextlib.nullcontext()

    def after_call(self, call, result):
        self.errors.append(result.error)


def asking(answers, is_async, **settings):
    def ask() -> str:
        """Ask."""
        if not answers:
            raise Pause
        return answers[0]

    async def ask_async() -> str:
        """Ask."""
        return ask()

    return tool(name="ask", **settings)(ask_async if is_async else ask)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("key", [None, "k"])
async def test_the_exception_leaves_the_call_and_its_key_free(is_async, key, caplog):
    answers, watch = [], Watch()
    toolkit = Toolkit([asking(answers, is_async)], hooks=[watch, PassThrough(Pause)])
    with pytest.raises(Pause):
        await toolkit.call("ask", key=key)
    assert watch.errors == [CALLER_CANCELLED] and not caplog.records
    assert await toolkit.pending() == []
    answers.append("Yes.")
    assert (await toolkit.call("ask", key=key)).text == "Yes."


async def test_an_approval_can_be_used_again():
    answers, hooks = [], [PassThrough(Pause)]
    toolkit = Toolkit([asking(answers, False, requires_approval=True)])
    ticket = (await toolkit.call("ask")).suspension.ticket
    with pytest.raises(Pause):
        await toolkit.approve(ticket, hooks=hooks)
    answers.append("Yes.")
    assert (await toolkit.approve(ticket, hooks=hooks)).text == "Yes."


async def test_it_passes_from_a_before_hook():
    class Ask(Hook):
        def before_call(self, call, params):
            raise Pause

    with pytest.raises(Pause):
        await Toolkit([asking(["Yes."], True)]).call("ask", hooks=[Ask(), PassThrough(Pause)])


async def test_other_exceptions_are_still_results():
    result = await Toolkit([asking([], True)]).call("ask", hooks=[PassThrough(KeyError)])
    assert result.error.code == "internal_error"


def test_it_takes_only_classes_of_exceptions():
    with pytest.raises(DefinitionError, match="subclasses of Exception"):
        PassThrough(Pause())


async def test_a_ticket_is_found_by_its_key_in_its_own_scope(store):
    toolkit = Toolkit([asking(["Yes."], True, requires_approval=True)], store=store)
    waiting = (await toolkit.call("ask", key="k")).suspension
    assert (await ticket_for_key(toolkit, "k")).ticket == waiting.ticket
    assert await ticket_for_key(toolkit, "other") is None
    assert await ticket_for_key(toolkit.fork(scope="bo"), "k") is None


async def test_a_call_that_never_waited_has_no_ticket():
    toolkit = Toolkit([asking(["Yes."], True)])
    assert (await toolkit.call("ask", key="k")).ok
    assert await ticket_for_key(toolkit, "k") is None
