"""The one path that every call takes. `driver` puts the stages in order, one file to a stage.

- `preparation`: parse, validate, repair, hidden values, before hooks, and the need for approval.
- `claims`: who may run the call, and where its outcome is recorded.
- `execution`: the tool itself, with its timeout, retries and progress.
- `completion`: redaction, after hooks and truncation.

`run` holds one call's state, `arguments` reads and writes its arguments, `before_hooks` and
`around` apply those hooks, and `failures` puts exceptions into words.
"""
