"""The one path that every call takes. `driver` puts the stages in order, one file to a stage.

- `preparation`: parse, validate, repair, hidden values, before hooks, and the need for approval.
- `claims`: who may run the call, and where its outcome is recorded.
- `execution`: the tool itself, with its timeout, retries and progress.
- `completion`: redaction, after hooks and truncation.

A call's `origins.Origin` says where it comes from: `new_calls`, `approvals`, `continuations` or
`remote_calls`.

`run` holds one call's state, `arguments` reads and writes its arguments, `before_hooks` and
`around` apply those hooks, `failures` puts exceptions into words, and `handover` ends the tickets
that a cancelled caller was never given.
"""
