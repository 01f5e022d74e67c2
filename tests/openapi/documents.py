"""Short ways to write a document whose one operation is named ``op``."""

from tool4py import Toolkit
from tool4py.openapi import load_api

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
STRING, INTEGER = {"type": "string"}, {"type": "integer"}
STRINGS = {"type": "array", "items": STRING}
FILE = {"type": "string", "format": "binary"}


def document(*parameters, method="get", path="/x", version="3.0.3", root=(), **operation):
    operation = {"responses": {"200": {"description": "Done."}}} | operation
    return {
        "swagger" if version == "2.0" else "openapi": version,
        "info": {"title": "Shop", "version": "1"},
        "paths": {path: {method: {"operationId": "op", "parameters": [*parameters], **operation}}},
        **dict(root),
    }


def parameter(name, location="query", schema=STRING, **more):
    required = {"required": True} if location == "path" else {}
    return {"name": name, "in": location, "schema": schema, **required, **more}


def with_body(schema, *parameters, media_type="application/json", encoding=None, **more):
    media = {"schema": schema} | ({"encoding": encoding} if encoding else {})
    body = {"content": {media_type: media}, "required": True}
    return document(*parameters, **{"method": "post"} | more, requestBody=body)


def fields(*required, **properties):
    return {"type": "object", "properties": properties} | (
        {"required": [*required]} if required else {}
    )


def schemas(**named):
    return {"components": {"schemas": named}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def skills_of(source, **settings):
    return load_api(source, base_url="https://shop.example.com", **settings)


def parameters_of(source, **settings):
    [info] = Toolkit(skills_of(source, **settings)).describe()
    return info.parameters
