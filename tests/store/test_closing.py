"""Releasing a store's connections."""

import os

import pytest

from tool4py import SchemaTool, Toolkit


@pytest.mark.anyio
@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
async def test_closing_releases_the_connections_and_loses_nothing(store):
    def connections():
        links = (os.path.realpath(entry) for entry in os.scandir("/proc/self/fd"))
        return {link for link in links if link == store or "socket:" in link}

    before = connections()
    with Toolkit([SchemaTool("it", "", {})], store=store) as toolkit:
        waiting = (await toolkit.call("it")).suspension
        assert connections() - before
    assert not connections() - before
    async with toolkit.fork() as fork:
        assert await fork.pending() == [waiting]
    assert not connections() - before


def test_a_store_in_memory_keeps_its_calls():
    with Toolkit([SchemaTool("it", "", {})]) as toolkit:
        waiting = toolkit.sync.call("it").suspension
    assert toolkit.sync.pending() == [waiting]
