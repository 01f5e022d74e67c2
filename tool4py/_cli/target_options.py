"""What the running command lets a TARGET do, and what it holds open for one."""

import contextlib
import contextvars
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import attrs


@attrs.frozen(kw_only=True)
class TargetOptions:
    """The settings of every TARGET of one command.

    Attributes:
        command: The command's name.
        trust: The value of ``--trust``.
        token_env: The value of ``--token-env``.
        api_url: The value of ``--api-url``.
        credentials: The values of ``--credential``.
        tags: The values of ``--tag``.
        operations: The values of ``--operation``.
        resources: What is closed when the command ends, such as a connection.
    """

    command: str = ""
    trust: bool = False
    token_env: str | None = None
    api_url: str | None = None
    credentials: list[str] | None = None
    tags: list[str] | None = None
    operations: list[str] | None = None
    resources: contextlib.ExitStack = attrs.Factory(contextlib.ExitStack)


_current = contextvars.ContextVar[TargetOptions | None]("target_options", default=None)


def read_options(options: Namespace) -> TargetOptions:
    """The settings in a parsed command line. A command that takes only Python code has none."""
    names = attrs.fields_dict(TargetOptions)
    return TargetOptions(**{name: value for name, value in vars(options).items() if name in names})


def add_options(parser: ArgumentParser, command: str) -> None:
    parser.add_argument(
        "--trust", action="store_true", help="import a bundle's code even if no tool is to run"
    )
    parser.add_argument(
        "--token-env", metavar="NAME", help="the environment variable with a URL's bearer token"
    )
    group = parser.add_argument_group("for an OpenAPI document")
    # In chat, --base-url is the model's.
    flags = ["--api-url"] if command == "chat" else ["--base-url", "--api-url"]
    group.add_argument(*flags, dest="api_url", metavar="URL", help="where its requests go")
    for flag, dest, metavar, summary in (
        ("--credential", "credentials", "SCHEME=NAME", "the environment variable with a secret"),
        ("--tag", "tags", "TAG", "keep only the operations that have this tag"),
        ("--operation", "operations", "ID", "keep only this operation"),
    ):
        group.add_argument(flag, dest=dest, metavar=metavar, action="append", help=summary)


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
