import json

import jsonschema
import pytest

from tool4py import Toolkit, tool
from tool4py._params.contract import clear_contract_cache
from tool4py._params.dumping import clear_dumper_caches
from tool4py._params.leaves import REGISTERED
from tool4py._schema.compiled import CompiledSchema
from tool4py._schema.validator import Validator


def giving(value, hint=None, **options):
    def give():
        return value

    give.__annotations__ = {} if hint is None else {"return": hint}
    return Toolkit([tool(give)], **options)


@pytest.fixture(scope="session")
def returning():
    """The result of a tool that returns a value."""
    return lambda value, **options: giving(value, **options).sync.call("give")


@pytest.fixture(scope="session")
def schema_of():
    return lambda hint: giving(None, hint).describe()[0].output_schema


@pytest.fixture(scope="session")
def written():
    """The data of a returned value. Given its annotation, the data must fit the output schema."""

    def written(value, hint=None):
        toolkit = giving(value, hint)
        result = toolkit.sync.call("give")
        assert result.ok, result.exception
        assert json.loads(json.dumps(result.data, allow_nan=False)) == result.data
        if hint is not None:
            schema = toolkit.describe()[0].output_schema
            assert schema is not None
            jsonschema.validate(result.data, schema, format_checker=jsonschema.FormatChecker())
            # jsonschema checks most formats only with further packages.
            compiled = CompiledSchema(schema)
            assert Validator(compiled).is_valid(compiled.root, result.data), (schema, result.data)
        return result.data

    return written


@pytest.fixture
def registrations():
    """Undo the test's calls of `register_type`."""
    before = dict(REGISTERED)
    yield
    REGISTERED.clear()
    REGISTERED.update(before)
    clear_dumper_caches()
    clear_contract_cache()
