"""Importing what only an extra installs."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module that one of tool4py's extras installs.

    Args:
        module: The module's full name.
        extra: The extra's name.

    Returns:
        The module.

    Raises:
        ModuleNotFoundError: It is not installed. The message gives the command that installs it.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'this needs the {extra} extra: pip install "tool4py[{extra}]", '
            f'or pip install ".[{extra}]" in a clone',
            name=error.name,
        ) from error
