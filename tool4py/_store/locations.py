"""Choosing the kind of store that a path or a URL names."""

import os
import re
from typing import TYPE_CHECKING

from .._errors import DefinitionError
from .._extras import require

if TYPE_CHECKING:
    from .store import Store


def open_store(location: str | os.PathLike[str]) -> "Store":
    """Open a store, and make it if there is none.

    Raises:
        DefinitionError: Something else is there, or a store of a newer format.
    """
    from .store import Store

    path = os.fspath(location)
    if path.startswith(("postgresql://", "postgres://")):
        require("psycopg", "postgres")
        from .postgres import PostgresDatabase

        return Store(PostgresDatabase(path))
    if re.search(r"\w\w://|(^|\s)(host|dbname|password) *=", path):
        # It is not quoted, since it may hold a password.
        raise DefinitionError(
            "store= takes a SQLite file's path, or a URL that starts with postgresql://; "
            "this is another kind of URL or connection string"
        )
    from .sqlite import SqliteDatabase

    return Store(SqliteDatabase(path))
