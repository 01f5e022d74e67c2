import pytest

from tool4py._schema.branches import TooManyBranches, expand
from tool4py._schema.references import Resolver

A, B, C = {"minimum": 1}, {"type": "integer"}, {"type": "null"}


def test_each_branch_holds_the_shared_nodes_and_one_member_of_the_union():
    schema = {"$ref": "#/$defs/a", "anyOf": [B, False, C], "$defs": {"a": A}}
    assert expand(Resolver(schema), [schema]) == [(schema, A, B), (schema, A, C)]


def test_an_old_draft_ignores_a_union_beside_a_ref():
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$ref": "#/definitions/a",
        "anyOf": [B, C],
        "definitions": {"a": A},
    }
    assert expand(Resolver(schema), [schema]) == [(A,)]


def test_too_many_branches_raise_unless_widening_is_allowed():
    schema = {"allOf": [{"anyOf": [B, C]}] * 9}
    with pytest.raises(TooManyBranches):
        expand(Resolver(schema), [schema])
    assert len(expand(Resolver(schema), [schema], widen=True)) == 256


def test_a_node_that_is_reached_in_two_ways_is_in_a_branch_once():
    parts = [{"properties": {"next": {"$ref": "#"}}} for _ in range(2)]
    root = {"allOf": parts}
    members = [part["properties"]["next"] for part in parts]
    for widen in (False, True):
        [branch] = expand(Resolver(root), members, widen=widen)
        assert sum(node is root for node in branch) == 1
