"""The errors that end a command with a message, and without a traceback."""


class UsageError(Exception):
    """The command cannot be carried out as it was typed. The exit code is 2."""


class NoSuchModule(UsageError):
    """A target names a module that does not exist."""


class TargetFailed(Exception):
    """A target was rightly named, but its tools cannot be had. The exit code is 1."""
