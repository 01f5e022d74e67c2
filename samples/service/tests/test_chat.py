"""A conversation survives a failing model and requests that overlap."""

import asyncio

import pytest

from samples.service.database import CaseRow
from samples.service.stand_in_model import StandInModel
from samples.service.tests.harness import ANA, line, words
from tool4py.testing import ScriptedModel

pytestmark = pytest.mark.anyio


async def test_a_failed_turn_is_saved_and_can_be_resumed(make_service):
    model = ScriptedModel(ConnectionError("The key sk-123 was refused."), "Hello.")
    async with make_service(model=model).running() as service, service.chat(ANA) as ana:
        assert await ana.say("Hi") == [{"kind": "end", "status": "failed", "waiting": []}]
        assert words(await ana.say()) == "Hello."
    assert model.requests[-1].messages == [{"role": "user", "content": "Hi"}]


async def test_a_message_that_is_sent_twice_at_once_acts_once(make_service):
    message = line("open_case", queue="returns", order="A-1", summary="Cracked")
    barrier = asyncio.Barrier(2)

    class Overlapping(StandInModel):
        async def complete(self, *request):
            await barrier.wait()
            return await super().complete(*request)

    async with make_service(model=Overlapping()).running() as service, service.chat(ANA) as ana:
        turns = await asyncio.gather(ana.say(message), ana.say(message))
        assert {events[-1]["status"] for events in turns} == {"done", "conflict"}
        assert len(await service.rows(CaseRow)) == 1
