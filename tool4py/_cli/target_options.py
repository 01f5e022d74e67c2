"""What the running command lets a TARGET do, and what it holds open for one."""

import contextlib
import contextvars
from argparse import ArgumentParser
from collections.abc import Iterator

import attrs


@attrs.frozen(kw_only=True)
class TargetOptions:
    """The settings of every TARGET of one command.

    Attributes:
        command: The command's name.
        trust: The value of ``--trust``.
        token_env: The value of ``--token-env``.
        resources: What is closed when the command ends, such as a connection.
    """

    command: str = ""
    trust: bool = False
    token_env: str | None = None
    resources: contextlib.ExitStack = attrs.Factory(contextlib.ExitStack)


_current = contextvars.ContextVar[TargetOptions | None]("target_options", default=None)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--trust", action="store_true", help="import a bundle's code even if no tool is to run"
    )
    parser.add_argument(
        "--token-env", metavar="NAME", help="the environment variable with a URL's bearer token"
    )


def current_options() -> TargetOptions:
    """The running command's options. Outside a command, nothing is trusted or ever closed."""
    return _current.get() or _OUTSIDE_A_COMMAND


@contextlib.contextmanager
def using(options: TargetOptions) -> Iterator[None]:
    """Apply the options to the targets that the block loads, and then close what they opened."""
    with options.resources:
        options.resources.callback(_current.reset, _current.set(options))
        yield


_OUTSIDE_A_COMMAND = TargetOptions()
