"""JSON Schema: drafts, references, branches, patterns, formats and the validator.

`compiled` checks a schema, and `validator` validates values against it, with the `rules` that
`assertions` and `applicators` make of its keywords. `canonical` rewrites any draft as 2020-12, for
code that reads a schema and does not validate with it.
"""
