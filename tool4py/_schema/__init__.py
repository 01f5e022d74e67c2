"""JSON Schema: drafts, references, branches, patterns, formats and the validator."""
