"""Reading a table's columns, keys, defaults and constraints from a database's catalog."""

from typing import Any

import attrs

from ._database_sqlite import check_constraints

# A table's own checks, then those of its columns' domains and enums, also inside other types.
_POSTGRES_CHECKS = """
WITH RECURSIVE types(position, name, type, in_array) AS (
    SELECT attnum, quote_ident(attname), atttypid, false FROM pg_attribute
    WHERE attrelid = %(table)s::regclass AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT position, name, coalesce(nullif(typbasetype, 0), typelem), in_array OR typbasetype = 0
    FROM types JOIN pg_type ON pg_type.oid = type WHERE typbasetype <> 0 OR typcategory = 'A'
), subjects AS (
    SELECT position, type, CASE WHEN in_array THEN 'each item of ' ELSE '' END || name AS subject
    FROM types
)
SELECT 0, pg_get_expr(conbin, conrelid, true) FROM pg_constraint
WHERE contype = 'c' AND conrelid = %(table)s::regclass
UNION ALL
SELECT position, subject || ': ' || pg_get_expr(conbin, 0, true)
FROM subjects JOIN pg_constraint ON contypid = type AND contype = 'c'
UNION ALL
SELECT position,
    subject || ' IN (' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ')'
FROM subjects JOIN pg_enum ON enumtypid = type GROUP BY position, subject
ORDER BY 1, 2
"""


@attrs.frozen
class DatabaseColumn:
    """A column of a table or a view."""

    name: str
    type: str
    nullable: bool


@attrs.frozen
class DatabaseTable:
    """The columns and keys of a table or a view. Defaults and checks are written in SQL."""

    name: str
    columns: list[DatabaseColumn]
    primary_key: list[str]
    foreign_keys: list[str]
    defaults: dict[str, str]
    checks: list[str]


def describe_table(inspector: Any, table: str, schema: str | None) -> DatabaseTable:
    """Describe a table or a view that exists, given an inspector of an open connection."""
    columns, defaults = [], {}
    for column in inspector.get_columns(table, schema):
        # A SQLite column may have no type, and that cannot be compiled.
        untyped = str(column["type"]) == "NULL"
        kind = "unknown" if untyped else column["type"].compile(inspector.dialect)
        columns.append(DatabaseColumn(column["name"], kind, column["nullable"]))
        if (default := _default(column)) is not None:
            defaults[column["name"]] = default
    foreign_keys = []
    for key in inspector.get_foreign_keys(table, schema):
        target = ".".join(filter(None, [key["referred_schema"], key["referred_table"]]))
        local, referred = ", ".join(key["constrained_columns"]), ", ".join(key["referred_columns"])
        foreign_keys.append(f"({local}) REFERENCES {target} ({referred})")
    primary_key = inspector.get_pk_constraint(table, schema)["constrained_columns"]
    checks = _checks(inspector, table, schema)
    return DatabaseTable(table, columns, primary_key, foreign_keys, defaults, checks)


def _default(column: dict[str, Any]) -> str | None:
    if identity := column.get("identity"):
        return f"GENERATED {'ALWAYS' if identity['always'] else 'BY DEFAULT'} AS IDENTITY"
    return "GENERATED ALWAYS" if "computed" in column else column["default"]


def _checks(inspector: Any, table: str, schema: str | None) -> list[str]:
    raw = inspector.bind.connection.driver_connection
    if inspector.dialect.name == "sqlite":
        sql = "SELECT sql FROM sqlite_master WHERE type = 'table' AND name = ?"
        return [check for [text] in raw.execute(sql, [table]) for check in check_constraints(text)]
    name = ".".join('"' + part.replace('"', '""') + '"' for part in (schema, table) if part)
    return [check for _, check in raw.execute(_POSTGRES_CHECKS, {"table": name})]
