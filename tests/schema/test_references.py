import pytest

from tool4py import DefinitionError
from tool4py._schema.canonical import canonical
from tool4py._schema.compiled import CompiledSchema
from tool4py._schema.references import NonLocalReference, Resolver

TEXT = {"type": "string", "$anchor": "text"}


@pytest.mark.parametrize("ref", ["#/$defs/a", "#text", "#/$defs/%61"])
def test_a_compiled_schema_resolves_every_form_of_reference(ref):
    compiled = CompiledSchema({"$ref": ref, "$defs": {"a": TEXT}})
    assert compiled.resolver.target(compiled.root) == TEXT


def test_a_new_resolver_resolves_only_local_references():
    resolver = Resolver({"$defs": {"a": TEXT}})
    assert resolver.target({"$ref": "#/$defs/a"}) is TEXT
    with pytest.raises(NonLocalReference):
        resolver.target({"$ref": "#text"})


def test_a_reference_under_a_nested_id_is_relative_to_that_id():
    inner = {"$id": "urn:inner", "$ref": "#/$defs/a", "$defs": {"a": {"type": "integer"}}}
    schema = {"type": "object", "properties": {"x": inner}, "$defs": {"a": TEXT}}
    assert canonical(schema)["$defs"] == {"a": {"type": "integer"}}


def test_references_that_only_lead_to_each_other_are_refused():
    definitions = {"a": {"anyOf": [{"$ref": "#/$defs/b"}]}, "b": {"$ref": "#/$defs/a"}}
    with pytest.raises(DefinitionError, match="back to itself"):
        CompiledSchema({"$defs": definitions})
