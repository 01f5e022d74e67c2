"""A document's operations, in one form for every version. Their schemas are not read here."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from ._document import Document, Json, Unsupported, as_list, as_object

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
VARIABLE = re.compile(r"\{([^{}]*)\}")

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")
_STYLES = {  # The first of each is its default.
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject"),
    "header": ("simple", "spaceDelimited", "pipeDelimited", "tabDelimited"),
    "cookie": ("form",),
}
_COLLECTION_FORMATS = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_NOT_OF_THE_SCHEMA = ("name", "in", "required", "allowEmptyValue")


@attrs.frozen
class Style:
    """How a value is written in a URL, a header or a form. The name ``json`` means JSON text."""

    name: str
    explode: bool = False
    allow_reserved: bool = False


@attrs.frozen
class Parameter:
    """A value outside the body."""

    name: str
    location: str
    schema: Any
    style: Style
    required: bool
    description: str = ""


@attrs.frozen
class Body:
    """The one of a request's media types that is sent.

    Attributes:
        styles: The style of each field of a form that has one.
        part_types: The media type of each field of a form that has one.
    """

    media_type: str
    schema: Any
    required: bool
    description: str = ""
    styles: dict[str, Style] = attrs.Factory(dict)
    part_types: dict[str, str] = attrs.Factory(dict)

    @property
    def kind(self) -> str:
        """``json``, ``form``, ``multipart`` or ``raw``."""
        return kind_of(self.media_type)


@attrs.frozen
class Operation:
    """One method on one path. Reading any part of it may raise `Unsupported`."""

    document: Document
    method: str
    path: str
    source: Json
    path_item: Json

    @property
    def label(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def id(self) -> str:
        return str(self.source.get("operationId") or "").strip()

    @property
    def tags(self) -> list[str]:
        tags = self.source.get("tags") or []
        return [name for tag in (tags if isinstance(tags, list) else [tags]) if (name := text(tag))]

    @property
    def description(self) -> str:
        own = [text(self.source.get(key)) for key in ("summary", "description")]
        summary, details = own if any(own) else [text(self.path_item.get("summary")), ""]
        parts = [details] if details.startswith(summary) else [summary, details]
        deprecated = "Deprecated." if self.source.get("deprecated") else ""
        return "\n\n".join(filter(None, [deprecated, *parts])) or self.label

    def server(self) -> str:
        """The URL that the document puts before the path. It may be relative, or empty."""
        root = self.document.root
        if self.document.is_swagger:
            schemes = as_list(self.source.get("schemes") or root.get("schemes"), "'schemes'")
            scheme = "http" if schemes == ["http"] else "https"
            host = text(root.get("host"))
            return (f"{scheme}://{host}" if host else "") + text(root.get("basePath"))
        servers = self.source.get("servers") or self.path_item.get("servers") or root.get("servers")
        server = as_object(next(iter(as_list(servers, "'servers'")), {}), "a server")
        variables = as_object(server.get("variables") or {}, "a server's 'variables'")

        def default(match: re.Match[str]) -> str:
            return str(
                as_object(variables.get(match[1], {}), "a variable").get("default", match[0])
            )

        return VARIABLE.sub(default, text(server.get("url")))

    def parameters(self) -> list[Parameter]:
        declared = [each for each in self._declared() if each["in"] not in ("body", "formData")]
        parameters = list(map(self._parameter, declared))
        named = {each.name for each in parameters if each.location == "path"}
        return parameters + [
            Parameter(name, "path", {"type": "string"}, Style("simple"), True)
            for name in dict.fromkeys(VARIABLE.findall(self.path))
            if name not in named
        ]

    def body(self) -> Body | None:
        if self.document.is_swagger:
            return self._swagger_body()
        if any(each["in"] in ("body", "formData") for each in self._declared()):
            raise Unsupported("it has a parameter in the body, which OpenAPI 3 does not allow")
        request = self.document.resolved(self.source.get("requestBody") or {}, "the request body")
        if not (content := as_object(request.get("content") or {}, "the body's 'content'")):
            return None
        media_type = MULTIPART if self._needs_file(content) else min(content, key=_preference)
        media = as_object(content[media_type] or {}, f"the body's {media_type}")
        encodings = as_object(media.get("encoding") or {}, "the body's 'encoding'")
        encodings = {name: as_object(each, "an encoding") for name, each in encodings.items()}
        return Body(
            _concrete(media_type, media.get("schema")),
            media.get("schema", {}),
            request.get("required") is True,
            text(request.get("description")),
            {
                name: _style(each, "query")
                for name, each in encodings.items()
                if each.keys() & {"style", "explode", "allowReserved"}
            },
            {name: text(each.get("contentType")) for name, each in encodings.items()},
        )

    def successes(self) -> list[Json]:
        """The responses that mean success, each with its ``content`` as OpenAPI 3 writes it."""
        responses = as_object(self.source.get("responses") or {}, "'responses'")
        statuses = [status for status in responses if status.startswith("2")] or ["default"]
        found = [self.document.resolved(responses.get(s) or {}, "a response") for s in statuses]
        if not self.document.is_swagger:
            return found
        types = self._media_types("produces") or [JSON]
        return [
            {**each, "content": {name: {"schema": each["schema"]} for name in types}}
            if "schema" in each
            else each
            for each in found
        ]

    def _needs_file(self, content: Json) -> bool:
        """Whether only multipart will do. Django REST framework lists JSON for an upload too."""
        with contextlib.suppress(Unsupported):
            media = as_object(content.get(MULTIPART), "the body")
            schema = self.document.resolved(media.get("schema"), "a schema")
            fields = as_object(schema.get("properties"), "'properties'")
            for name in as_list(schema.get("required"), "'required'"):
                field = self.document.resolved(fields.get(str(name), {}), "a schema")
                if (
                    self.document.resolved(field.get("items", field), "a schema").get("format")
                    == "binary"
                ):
                    return True
        return False

    def _declared(self) -> list[Json]:
        """The path's parameters and the operation's, which replace those of the same name."""
        found: dict[tuple[str, str], Json] = {}
        for owner in (self.path_item, self.source):
            for item in as_list(owner.get("parameters"), "'parameters'"):
                each = self.document.resolved(item, "a parameter")
                name, location = each.get("name"), each.get("in")
                if not (isinstance(name, str) and isinstance(location, str)):
                    raise Unsupported("a parameter lacks its 'name' or its 'in'")
                found[location, name.lower() if location == "header" else name] = each
        return list(found.values())

    def _parameter(self, source: Json) -> Parameter:
        name, location = source["name"], source["in"]
        if location not in _STYLES:
            raise Unsupported(f"the parameter {name!r} is in {location!r}, which is not a location")
        if content := as_object(source.get("content") or {}, "a parameter's 'content'"):
            media_type, media = next(iter(content.items()))
            schema = as_object(media or {}, "a parameter's content").get("schema", {})
            style = Style("json") if kind_of(media_type) == "json" else _style({}, location)
        else:
            schema = source.get("schema") or _swagger_schema(source)
            is_swagger = self.document.is_swagger
            style = _swagger_style(source, location) if is_swagger else _style(source, location)
        required = location == "path" or source.get("required") is True
        return Parameter(name, location, schema, style, required, text(source.get("description")))

    def _swagger_body(self) -> Body | None:
        declared, types = self._declared(), self._media_types("consumes")
        whole = next((each for each in declared if each["in"] == "body"), None)
        fields = {each["name"]: each for each in declared if each["in"] == "formData"}
        if whole and fields:
            raise Unsupported("it has both a body parameter and form parameters")
        if whole:
            schema = whole.get("schema") or _swagger_schema(whole)
            media_type = _concrete(min(types or [JSON], key=_preference), schema)
            required = whole.get("required") is True
            return Body(media_type, schema, required, text(whole.get("description")))
        if not fields:
            return None
        schemas = {name: _swagger_schema(each) for name, each in fields.items()}
        needed = [name for name, each in fields.items() if each.get("required") is True]
        has_file = any("file" in (s.get("type"), _item_type(s)) for s in schemas.values())
        return Body(
            MULTIPART if has_file or (MULTIPART in types and FORM not in types) else FORM,
            {"type": "object", "properties": schemas, "required": needed},
            bool(needed),
            styles={name: _swagger_style(each, "query") for name, each in fields.items()},
        )

    def _media_types(self, key: str) -> list[str]:
        listed = self.source.get(key) or self.document.root.get(key)
        return list(map(text, as_list(listed, repr(key))))


def operations_of(document: Document, warn: Callable[[str], None]) -> Iterator[Operation]:
    """Each operation, in the document's order."""
    for path, item in as_object(document.root.get("paths") or {}, "'paths'").items():
        try:
            item = {} if path.startswith("x-") else document.resolved(item or {}, "the path")
        except Unsupported as cause:
            warn(f"{path} was left out: {cause}")
            continue
        for method in (key for key in item if key.lower() in _METHODS):
            if isinstance(item[method], dict):
                yield Operation(document, method.upper(), path, item[method], item)
            else:
                warn(f"{method.upper()} {path} was left out: it is not an object")


def text(value: object) -> str:
    """A part of a document that should be text, and may be missing."""
    return "" if value is None else str(value).strip()


def kind_of(media_type: str) -> str:
    """How a body of some media type is written: as ``json``, ``form``, ``multipart`` or ``raw``."""
    bare = media_type.partition(";")[0].strip().lower()
    if bare.endswith(("/json", "+json")):
        return "json"
    return {FORM: "form", MULTIPART: "multipart"}.get(bare, "raw")


def _preference(media_type: str) -> tuple[int, bool, bool]:
    rank = ("json", "form", "multipart", "raw").index(kind_of(media_type))
    return (
        rank,
        not media_type.startswith((JSON, "text/")) or "patch" in media_type,
        "*" in media_type,
    )


def _concrete(media_type: str, schema: object) -> str:
    """A type that can be sent, for a range such as ``*/*``."""
    if media_type in ("*/*", "application/*"):
        is_bytes = not schema or (isinstance(schema, dict) and schema.get("format") == "binary")
        return "application/octet-stream" if is_bytes else JSON
    return {"application/*+json": JSON, "text/*": "text/plain"}.get(media_type, media_type)


def _style(source: Json, location: str) -> Style:
    name = source.get("style") or _STYLES[location][0]
    if name not in _STYLES[location]:
        raise Unsupported(f"the style {name!r} is not one for a {location} parameter")
    explode = source.get("explode", name == "form")
    return Style(name, explode is True, source.get("allowReserved") is True and location == "query")


def _swagger_style(source: Json, location: str) -> Style:
    name = text(source.get("collectionFormat")) or "csv"
    if name not in ("csv", "multi", *_COLLECTION_FORMATS):
        raise Unsupported(f"the collectionFormat {name!r} is not known")
    return Style(_COLLECTION_FORMATS.get(name, _STYLES[location][0]), name == "multi")


def _swagger_schema(parameter: Json) -> Json:
    """Swagger writes a parameter's schema into the parameter itself."""
    return {key: value for key, value in parameter.items() if key not in _NOT_OF_THE_SCHEMA}


def _item_type(schema: Json) -> object:
    items = schema.get("items")
    return items.get("type") if isinstance(items, dict) else None
