"""What SQLite tells only through the text of its SQL: misquoted names, and CHECK constraints."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tool4py import ToolError

# As in SQLite, a comment or a quote that is never closed runs to the end.
_TOKEN = re.compile(
    r"""(?P<comment> --[^\n]* | /\*.*?(?:\*/|\Z) )
    | "(?P<name> (?:[^"]|"")*+ )"
    | '(?:[^']|'')*+'? | `(?:[^`]|``)*+`? | \[[^\]]*\]? | ".*
    | [\w$\x80-\ufefe\uff00-\U0010ffff]+ | [^\s\ufeff]""",
    re.VERBOSE | re.DOTALL,
)


def _tokens(sql: str) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(sql) if not token["comment"])


def _backticks(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def refuse_unknown_names(raw: Any, sql: str, values: Mapping[str, Any]) -> None:
    """Raise if SQLite would take a double-quoted name in the statement for a string.

    It never does that to a name in backticks, so a copy with those is compiled first. SQLite's
    own switch, DQS_DML, needs Python 3.12, and breaks the views and triggers that use such strings.
    """
    tokens = list(_tokens(sql))
    if all(token["name"] is None for token in tokens):
        return
    words = [token[0].upper() for token in tokens]
    first = next(place for place, word in enumerate(words) if word != ";")
    words, tokens = words[first:], tokens[first:]

    def copy(start: int = 0) -> str:
        return _TOKEN.sub(_requote, sql[tokens[start].start() :])

    try:
        match [word for word in words if word not in ("TEMP", "TEMPORARY")]:
            case ["EXPLAIN", *_]:
                raw.execute(copy(), values).close()
            # SQLite looks at the names in the next three only when they are stored or used.
            case ["CREATE", "VIEW", *rest] if "AS" in rest[:-1]:
                raw.execute(f"EXPLAIN {copy(words.index('AS') + 1)}", values).close()
            case ["CREATE", "TRIGGER", *_]:
                raw.execute("SAVEPOINT trial")
                raw.execute(copy(), values)
                raw.execute(f"EXPLAIN {_firing_statement(raw, words, tokens)}").close()
                _undo_trial(raw)
            case ["ALTER", *rest] if "ADD" in rest:
                raw.execute("SAVEPOINT trial")
                raw.execute(copy(), values)
                _undo_trial(raw)
            case _:
                raw.execute(f"EXPLAIN {copy()}", values).close()
    except raw.OperationalError as error:
        if "no such column" not in str(error):
            raise
        raise ToolError(
            f"The database refused the statement: {error}",
            code="sql_error",
            suggestion="Check names with describe_database. Double quotes are for names: "
            "write text in single quotes, or as a parameter.",
        ) from None


def _requote(token: re.Match[str]) -> str:
    if token["name"] is None:
        return token[0]
    # The spaces keep it apart from a neighbour in backticks.
    return " " + _backticks(token["name"].replace('""', '"')) + " "


def _undo_trial(raw: Any) -> None:
    # After an error there is no need: the connection is closed without a commit.
    raw.execute("ROLLBACK TO trial")
    raw.execute("RELEASE trial")


def _firing_statement(raw: Any, words: list[str], tokens: list[re.Match[str]]) -> str:
    """A statement that fires the trigger, given a valid CREATE TRIGGER."""
    on = words.index("ON")
    table = tokens[on + 3 if words[on + 2] == "." else on + 1][0]
    if "INSERT" in words[:on]:
        return f"INSERT INTO {table} DEFAULT VALUES"
    if "DELETE" in words[:on]:
        return f"DELETE FROM {table}"
    if words[on - 1] == "UPDATE":
        column = _backticks(raw.execute(f"PRAGMA table_info({table})").fetchall()[0][1])
    else:
        column = tokens[on - 1][0]
    return f"UPDATE {table} SET {column} = NULL"


def check_constraints(create_table: str) -> list[str]:
    """The condition of each CHECK. SQLAlchemy also finds them in comments and in strings."""
    checks = []
    tokens = _tokens(create_table)
    for token in tokens:
        if token[0].upper() != "CHECK":
            continue
        depth, text, end = 0, "", token.end()
        for part in tokens:
            text += " " * (part.start() > end) + part[0]
            end = part.end()
            depth += {"(": 1, ")": -1}.get(part[0], 0)
            if not depth:
                break
        checks.append(text.strip()[1:-1].strip())
    return checks
