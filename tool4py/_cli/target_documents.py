"""A TARGET that is an OpenAPI document."""

import os
import re

from .._errors import DefinitionError
from .._toolkit.toolkit import Toolkit
from .errors import UsageError
from .target_options import current_options
from .target_toolkits import ToRun
from .terminal import printable, say

# A command that only looks sends nothing, so it needs no server.
_NOWHERE = "https://api.invalid/"


def is_document(target: str) -> bool:
    # `package.json` could also be a module, as it was before documents were targets.
    return target.lower().endswith((".json", ".yaml", ".yml")) and os.path.isfile(target)


def refuse_document_options() -> None:
    """Refuse them for another kind of target, where a filter would otherwise be ignored."""
    options = current_options()
    is_given = options.api_url or options.credentials or options.tags or options.operations
    if is_given and options.command != "diff":
        raise UsageError(
            "--base-url, --credential, --tag and --operation are for an OpenAPI document, and "
            "TARGET is not a .json or .yaml file"
        )


def load_document(target: str, to_run: ToRun) -> Toolkit:
    """A toolkit of the document's tools."""
    from ..openapi import load_api

    options = current_options()
    flag = "--api-url" if options.command == "chat" else "--base-url"
    if to_run and options.credentials and not options.api_url:
        raise UsageError(
            f"--credential needs {flag}, so that the document cannot choose its server"
        )
    try:
        skills = load_api(
            target,
            base_url=options.api_url or (None if to_run else _NOWHERE),
            credentials=dict(_credential(each, to_run) for each in options.credentials or ()),
            tags=options.tags,
            operations=options.operations,
        )
    except ModuleNotFoundError as error:
        raise UsageError(str(error)) from None
    except DefinitionError as error:
        flags = {"base_url": flag, "tags": "--tag", "operations": "--operation"}
        arguments = r"\bbase_url\b=?|\b(tags|operations)="
        message = re.sub(arguments, lambda match: flags[match[0].rstrip("=")], str(error))
        raise UsageError(message) from None
    for skill in skills:
        for warning in skill.warnings:
            say(printable(f"tool4py: warning: {warning}"))
    return Toolkit(skills)


def _credential(text: str, to_run: ToRun) -> tuple[str, str]:
    scheme, _, variable = text.rpartition("=")
    if scheme and not to_run:
        return scheme, "unused:unused"  # It is still named, so that its parameter is hidden.
    if not (scheme and (value := os.environ.get(variable, "").strip())):
        # It is not quoted, since it may be the secret itself.
        raise UsageError("--credential takes SCHEME=NAME, for an environment variable that is set")
    return scheme, value
