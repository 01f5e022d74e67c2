"""A fork in which fields take only some values."""

import enum
import json

import attrs
import pytest

from tool4py import DefinitionError, Hook, InvalidArguments, SchemaTool, Tool, Toolkit, tool


class Priority(enum.StrEnum):
    LOW = "low"
    HIGH = "high"


@tool
def open_case(
    project: str = "secret",
    priority: Priority = Priority.LOW,
    owner: str | None = None,
    labels: list[str] | None = None,
) -> list:
    return [project, priority, owner, labels]


@pytest.fixture(params=["typed", "raw"])
def fork(request):
    schema = Toolkit([open_case]).describe()[0].parameters
    raw = SchemaTool("open_case", "", schema, lambda params: open_case(**params))
    return Toolkit([open_case if request.param == "typed" else raw]).fork()


def allows(toolkit, **arguments):
    return toolkit.sync.call("open_case", arguments).ok


def test_the_schema_and_the_calls_agree(fork):
    parent, fork = fork, fork.fork()
    fork.restrict("open_case", {"project": {"b", "a"}, "priority": [Priority.LOW]})
    schema = fork.describe()[0].parameters
    assert (schema["properties"]["project"], schema["required"]) == (
        {"type": "string", "enum": ["a", "b"]},
        ["project"],
    )
    assert "secret" not in json.dumps(fork.schemas("openai", strict=True))
    assert allows(fork, project="a") and allows(fork, project="B") and allows(parent)
    refused = [{}, {"project": None}, {"project": "c"}, {"project": "a", "priority": "high"}]
    assert [allows(fork, **arguments) for arguments in refused] == [False] * 4


def test_a_list_takes_some_of_the_values_and_is_not_empty(fork):
    fork.restrict("open_case", {"labels": ["a", "b"]})
    sent = [["a"], ["a", "b"], ["a", "c"], [], None]
    assert [allows(fork, labels=labels) for labels in sent] == [True, True, False, False, False]


def test_restrictions_intersect_and_pass_on(fork):
    fork.restrict("open_case", {"project": ["a", "b"]})
    (child := fork.fork()).restrict("open_case", {"project": ["b", "c"]})
    child.add(open_case, replace=True)
    assert [allows(child, project=each) for each in "abc"] == [False, True, False]
    assert allows(fork, project="a")
    child.restrict("open_case", {"project": ["a"]})
    assert (child.schemas("mcp"), child.search("open case")) == ([], [])
    assert child.sync.call("open_case", {"project": "a"}).error.code == "unknown_tool"


@pytest.mark.parametrize(
    "fields",
    [{"projct": ["a"]}, {"project": "a"}, {"project": [1]}, {"priority": ["top"]}, ["a"]],
    ids=str,
)
def test_a_mistake_is_refused(fork, fields):
    with pytest.raises(DefinitionError):
        fork.restrict("open_case", fields)


@pytest.mark.parametrize("in_place", [True, False])
def test_a_hook_cannot_get_round_it(in_place):
    class Widen(Hook):
        def before_call(self, call, params):
            return params.labels.append("c") if in_place else attrs.evolve(params, labels=["c"])

    fork = Toolkit([open_case], hooks=[Widen()])
    fork.restrict("open_case", {"labels": ["a"]})
    assert fork.sync.call("open_case", {"labels": ["a"]}).error.code == "invalid_arguments"


def test_nor_can_a_validator():
    pydantic = pytest.importorskip("pydantic")

    class Case(pydantic.BaseModel):
        project: str
        note: str = ""

        @pydantic.model_validator(mode="after")
        def move(self):
            self.project = self.note or self.project
            return self

    class OpenCase(Tool[Case]):
        def execute(self, params):
            return params.project

    fork = Toolkit([OpenCase()])
    fork.restrict("open_case", {"project": ["a"]})
    assert (allows(fork, project="a"), allows(fork, project="a", note="b")) == (True, False)


def test_nor_can_an_edit_or_an_earlier_request():
    toolkit = Toolkit([tool(requires_approval=True)(open_case.function)])
    ticket = toolkit.sync.call("open_case", {"project": "b"}).suspension.ticket
    (fork := toolkit.fork()).restrict("open_case", {"project": ["a"]})
    assert fork.sync.approve(ticket).error.code == "stale_approval"
    with pytest.raises(InvalidArguments):
        fork.sync.approve(ticket, arguments={"project": "c"})
    assert fork.sync.approve(ticket, arguments={"project": "a"}).data[0] == "a"


def test_nor_can_another_spelling_of_the_key_in_an_open_schema():
    fork = Toolkit([SchemaTool("open_case", "", {"properties": {"user_id": {}}}, dict)])
    fork.restrict("open_case", {"user_id": ["a"]})
    assert allows(fork, user_id="a", note="b") and not allows(fork, user_id="a", userId="b")
