"""Tools from an OpenAPI document. It needs the ``openapi`` extra.

`_document` reads a document, and `_operations` removes the differences between its versions.
`_fields`, with `_schemas` and `_keywords`, makes an operation's arguments. `_requests`, with
`_styles`, `_bodies` and `_security`, writes a call as a request, and `_responses` reads the answer.
"""

from ._api import load_api

__all__ = ["load_api"]
