"""JSON Schema: drafts, references, branches, patterns, formats and the validator.

`compiled` checks a schema, and `validator` validates values against it. Only these two import
jsonschema, which is slow to load, so import them where they are used. `canonical` rewrites any
draft as 2020-12, for code that reads a schema and does not validate with it.
"""
