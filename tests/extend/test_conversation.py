import re

import pytest

from tool4py import Toolkit, tool
from tool4py.extend import ConversationState


@pytest.fixture
def toolkit():
    toolkit = Toolkit([tool(lambda: "x" * 999, name="long")], meta_tools=True, max_output=200)
    toolkit.add(tool(lambda: 1, name="rare"), deferred=True)
    toolkit.add_group("on", "On")
    toolkit.add_group("off", "Off", active=False)
    toolkit.add_group("admin", "For staff", active=False, locked=True)
    return toolkit


def test_groups_revealed_tools_and_kept_output_pass_to_the_next_fork(toolkit):
    conversation = ConversationState()
    with conversation.applied_to(toolkit.fork()) as fork:
        fork.sync.call("reset_equipped_tools", {"to_activate": ["off"]})
        fork.sync.call("search_tools", {"query": "rare"})
        output_id = re.search(r'output_id "(\w+)"', fork.sync.call("long").text)[1]
    with conversation.applied_to(toolkit.fork()) as fork:
        assert fork.active == ("off", "rare")
        assert fork.sync.call("read_output", {"output_id": output_id}).ok
    with ConversationState().applied_to(toolkit.fork()) as fork:
        assert fork.active == ("on",)
        assert not fork.sync.call("read_output", {"output_id": output_id}).ok


def test_a_group_that_the_host_gave_to_one_fork_is_not_carried(toolkit):
    conversation, admin = ConversationState(), toolkit.fork()
    admin.activate("admin")
    with conversation.applied_to(admin):
        assert "admin" in admin.active
    with conversation.applied_to(toolkit.fork()) as demoted:
        assert "admin" not in demoted.active


def test_overlapping_requests_each_add_their_own_changes(toolkit):
    conversation = ConversationState()
    with conversation.applied_to(toolkit.fork()) as a, conversation.applied_to(toolkit.fork()) as b:
        a.deactivate("on")
        b.activate("off")
        b.add_group("passing", "Only this fork has it")
    with conversation.applied_to(toolkit.fork()) as fork:
        assert fork.active == ("off",)


def test_the_models_switch_does_not_open_a_group_that_is_now_locked(toolkit):
    conversation = ConversationState()
    with conversation.applied_to(toolkit.fork()) as fork:
        fork.sync.call("reset_equipped_tools", {"to_activate": ["off"]})
    toolkit.add_group("off", "Now for staff", active=False, locked=True, replace=True)
    with conversation.applied_to(toolkit.fork()) as fork:
        assert fork.active == ()


def test_saved_switches_are_restored_elsewhere_but_never_open_a_locked_group():
    toolkit = Toolkit()
    toolkit.add_group("billing", "Invoices", active=False)
    toolkit.add_group("admin", "Accounts", active=False, locked=True)
    here, there = ConversationState(), ConversationState()
    with here.applied_to(toolkit.fork()) as fork:
        fork.activate("billing", "admin")
    assert here.switches == {"billing": True}

    there.restore({**here.switches, "admin": True, "absent": True})
    with there.applied_to(toolkit.fork()) as fork:
        assert fork.active == ("billing",)
    here.restore({"billing": False, "admin": False})
    with here.applied_to(toolkit.fork()) as fork:
        assert fork.active == ("admin",)
