"""The parts of `connect`. Importing them loads the MCP SDK.

- ``exchange``: what became of one request, and the server's reply as it was sent.
- ``stdio`` and ``http``: the two transports, which record that.
- ``session``: one SDK client, from its handshake to its end.
- ``connection``: the current session, replaced when it is lost.
- ``listing`` and ``results``: reading the server's replies. They do no I/O.
- ``secrets``: which of the settings no error may show.
- ``tools``: the skill and its tools.
"""
