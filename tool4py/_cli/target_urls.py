"""A TARGET that is an MCP server's URL."""

import os
import warnings

from .._concurrency.background import blocking
from .._toolkit.toolkit import Toolkit
from .errors import TargetFailed, UsageError
from .target_options import current_options
from .target_toolkits import ToRun
from .terminal import printable, say, shown_url

# These speak for all of a server's tools, which they cannot do without one of them.
_NEED_EVERY_TOOL = ("check", "diff")


def is_url(target: str) -> bool:
    return target.lower().startswith(("http://", "https://"))


def load_server(target: str, to_run: ToRun) -> Toolkit:
    """A toolkit of the server's tools. The connection lasts until the command ends."""
    from ..mcp import connect

    options, url = current_options(), shown_url(target)
    connection = connect(target, headers=_headers(options.token_env))
    try:
        # The faults are also in the skill, and are printed below as a command's are.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            skill = blocking("asyncio", connection.__aenter__)()
    except ModuleNotFoundError as error:
        raise UsageError(str(error)) from None
    except ConnectionError as error:
        is_anonymous = "HTTP 401" in str(error) and not options.token_env
        advice = "; name the variable that holds its token with --token-env" if is_anonymous else ""
        raise TargetFailed(printable(f"{url}: {error}{advice}")) from None
    options.resources.callback(blocking("asyncio", connection.__aexit__), None, None, None)
    for fault in skill.warnings:
        say(printable(f"tool4py: warning: {fault}"))
    if options.command in _NEED_EVERY_TOOL and any(
        "tool was left out" in f for f in skill.warnings
    ):
        raise TargetFailed(f"{url} lists a tool that cannot be used, so {options.command} fails")
    return Toolkit([skill])


def _headers(token_env: str | None) -> dict[str, str]:
    if token_env is None:
        return {}
    if not (token := os.environ.get(token_env, "").strip()):
        raise UsageError("--token-env takes the name of an environment variable that is set")
    return {"Authorization": f"Bearer {token}"}
