"""The schema of a tool's result, from its return annotation."""

from .._errors import DefinitionError
from .._schema.values import Schema
from .compiler import Compiler
from .constraints import DeclarationError
from .hints import Scope


def output_schema(annotation: object, scope: Scope) -> Schema | None:
    """The schema of what `dump` makes of a type, or `None` if there is nothing to say."""
    compiler = Compiler(output=True)
    try:
        return compiler.finish(compiler.shape(annotation, scope)) or None
    except (DeclarationError, DefinitionError):
        return None
