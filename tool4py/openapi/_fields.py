"""An operation's arguments: one closed object for its path, query, headers, cookies and body."""

import json
from collections import Counter
from collections.abc import Callable, Collection

import attrs

from .._http import HEADER_NAME, RESERVED_HEADERS
from ._document import Document, Json, Unsupported
from ._operations import VARIABLE, Body, Operation, Parameter, Style
from ._schemas import Converter, Facts, Purpose, is_plain_object

# The request sets these itself, and OpenAPI says to ignore parameters for them.
_SET_BY_THE_REQUEST = ("accept", "content-type", "content-length", "accept-encoding")
_CONTENT: Json = {
    "content": {"type": "string"},
    "encoding": {
        "enum": ["text", "base64"],
        "description": "How content is written. Default: text",
    },
    "media_type": {"type": "string"},
}
_BYTES: Json = {
    "type": "object",
    "properties": _CONTENT,
    "required": ["content"],
    "additionalProperties": False,
}
_FILE: Json = _BYTES | {
    "properties": {"filename": {"type": "string", "minLength": 1}, **_CONTENT},
    "required": ["filename", "content"],
}


@attrs.frozen
class Field:
    """One argument.

    Attributes:
        name: Its name in the request. It is empty for a whole body.
        location: ``path``, ``query``, ``header``, ``cookie`` or ``body``.
        style: How it is written, unless it is in the body.
        is_file: Whether its value is a file's content, or a list of those.
    """

    name: str
    location: str
    schema: Json
    required: bool
    style: Style = Style("form")
    is_file: bool = False


@attrs.frozen
class Arguments:
    """What a tool takes.

    Attributes:
        fields: Each argument, under the name that the model gives it.
    """

    fields: dict[str, Field]
    schema: Json
    facts: Facts


class ArgumentsBuilder:
    """Builds the arguments of a document's operations."""

    def __init__(self, document: Document) -> None:
        purposes: tuple[Purpose, ...] = ("json", "text")
        names: set[str] = set()
        self._converters = {purpose: Converter(document, purpose, names) for purpose in purposes}

    def build(
        self,
        operation: Operation,
        parameters: list[Parameter],
        body: Body | None,
        is_credential: Callable[[str, str], bool],
    ) -> Arguments:
        """Build one operation's, without the fields whose location and name are a credential's."""
        facts: dict[Purpose, Facts] = {"json": Facts(), "text": Facts()}
        total, fields = Facts(), []
        for each in parameters:
            if is_credential(each.location, each.name) or not _is_shown(operation, each, total):
                continue
            purpose: Purpose = "json" if each.style.name == "json" else "text"
            schema = self._converters[purpose].convert(each.schema, facts[purpose])
            schema = _described(schema, each.description)
            fields.append(Field(each.name, each.location, schema, each.required, each.style))
        if body is not None:
            is_form = body.kind in ("form", "multipart")
            in_body = self._body_fields(body, facts)
            fields += [f for f in in_body if not (is_form and is_credential("form", f.name))]

        named = _with_distinct_names(fields)
        schema = {
            "type": "object",
            "properties": {key: field.schema for key, field in named.items()},
            "required": [key for key, field in named.items() if field.required],
            "additionalProperties": False,
        }
        for purpose, own in facts.items():
            if definitions := self._converters[purpose].definitions(own):
                schema.setdefault("$defs", {}).update(definitions)
            total.nodes += own.nodes
            total.warnings |= own.warnings
        if facts["json"].has_optional_null:
            schema["x-strict"] = False
        try:
            json.dumps(schema, allow_nan=False)
        except ValueError:
            raise Unsupported("a schema has a number that JSON cannot hold") from None
        return Arguments(named, schema, total)

    def _body_fields(self, body: Body, all_facts: dict[Purpose, Facts]) -> list[Field]:
        purpose: Purpose = "json" if body.kind == "json" else "text"
        converter, facts = self._converters[purpose], all_facts[purpose]
        node = converter.flattened(body.schema, facts)
        if body.kind == "raw":
            return [_raw_body(body, node, converter, facts)]
        sources, required = converter.fields(node, facts)
        says_more = node.keys() & {"not", "minProperties", "maxProperties", "dependentRequired"}
        has_fields = node.get("properties") or node.get("additionalProperties") is False
        is_object = node.get("type", "object") in ("object", ["object", "null"])
        is_flat = has_fields and is_object and is_plain_object(node) and not says_more
        files = _file_fields(sources, converter, facts) if body.kind == "multipart" else {}
        if not (is_flat or files):
            if body.kind != "json" and not is_object:
                raise Unsupported(f"its body is sent as {body.media_type}, but is not an object")
            schema = converter.convert(body.schema, facts)
            if not body.required:
                converter.note_optional(body.schema, facts)
            return [Field("", "body", _described(schema, body.description), body.required)]
        if not is_flat:
            facts.warnings["only the body's own named fields can be sent with its files"] = None
        fields = []
        for name, source in sources.items():
            schema = files.get(name) or converter.convert(source, facts)
            fields.append(Field(name, "body", schema, name in required, is_file=name in files))
            if name not in required:
                converter.note_optional(source, facts)
        return fields


def _is_shown(operation: Operation, parameter: Parameter, facts: Facts) -> bool:
    name, problem = parameter.name.lower(), None
    if parameter.location == "path" and parameter.name not in VARIABLE.findall(operation.path):
        problem = "is not in the path"
    elif parameter.location == "header" and name in _SET_BY_THE_REQUEST:
        return False
    elif parameter.location == "header" and name.replace("_", "-") in RESERVED_HEADERS:
        problem = "could change where the request goes, or what it does"
    elif parameter.location in ("header", "cookie") and not HEADER_NAME.fullmatch(name):
        raise Unsupported(f"{parameter.name!r} is not a valid name for a {parameter.location}")
    if problem:
        facts.warnings[f"the parameter {parameter.name!r} {problem}, so it is left out"] = None
    return problem is None


def _raw_body(body: Body, node: Json, converter: Converter, facts: Facts) -> Field:
    """A body that is sent as it is given: text, or a file's content."""
    is_structured = node.get("properties") or node.get("type", "string") not in ("string", "file")
    is_text = body.media_type.startswith("text/") or body.media_type.endswith(("xml", "yaml"))
    if body.media_type.startswith("multipart/") or (is_structured and not _is_file(node)):
        raise Unsupported(f"its body is sent as {body.media_type}, which is not supported")
    description = f"{body.description} (sent as {body.media_type})".lstrip()
    if is_text and "*" not in body.media_type:
        schema = {**converter.convert(node, facts), "type": "string"}
        return Field("", "body", _described(schema, description), body.required)
    return Field("", "body", _described(_BYTES, description), body.required, is_file=True)


def _file_fields(sources: Json, converter: Converter, facts: Facts) -> Json:
    """The schema of each field of a multipart body that is a file or a list of files."""
    files = {}
    for name, source in sources.items():
        node = converter.flattened(source, facts)
        description = str(node.get("description") or "")
        for key in node.keys() & {
            "anyOf",
            "oneOf",
        }:  # FastAPI's optional file is a union with null.
            branches = [converter.flattened(each, facts) for each in node[key] or ()]
            others = [each for each in branches if each.get("type") != "null"]
            node = others[0] if len(others) == 1 else node
        if _is_file(node):
            files[name] = _described(_FILE, description)
        elif isinstance(node.get("items"), dict) and _is_file(
            converter.flattened(node["items"], facts)
        ):
            files[name] = _described({"type": "array", "items": _FILE}, description)
    return files


def _is_file(node: Json) -> bool:
    if node.get("type") == "file" or "binary" in (node.get("format"), node.get("contentEncoding")):
        return True
    return "contentMediaType" in node and "contentEncoding" not in node


def _described(schema: Json, description: str) -> Json:
    return {**schema, "description": description} if description else schema


def _with_distinct_names(fields: Collection[Field]) -> dict[str, Field]:
    """Fields that share a name are told apart by their location, as in ``path_id``."""
    counts = Counter(field.name or "body" for field in fields)
    named: dict[str, Field] = {}
    for field in fields:
        key = field.name or "body"
        if counts[key] > 1 and field.name:
            key = f"{field.location}_{key}"
            while key in counts or key in named:
                key += "_"
        named[key] = field
    return named
