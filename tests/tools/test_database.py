import socket
import sqlite3
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import psycopg
import pytest

from tool4py import DefinitionError, ToolError, Toolkit
from tool4py.tools._database import QueryDatabase, database_skill
from tool4py.tools._database_engine import Database

PASSWORD = "clerk-s3cret"
TABLES = """
CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, person INTEGER REFERENCES people (id));
CREATE VIEW names AS SELECT name FROM people;
INSERT INTO people VALUES (1, 'Ana'), (2, '李雷'), (3, 'O''Neil');
"""
# Seconds of work, not endless, so that a missing limit fails a test and does not hang it.
MANY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000000) "


@pytest.fixture
def lite(tmp_path):
    path = tmp_path / "my shop #1.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(TABLES)
    return f"sqlite:///{path}"


@pytest.fixture(scope="session")
def clerk(postgres):
    with psycopg.connect(postgres) as connection:
        connection.execute(f"CREATE ROLE clerk LOGIN PASSWORD '{PASSWORD}'")
        connection.execute("GRANT CREATE ON DATABASE postgres TO clerk")
    return postgres.replace("admin:admin-password", f"clerk:{PASSWORD}")


@pytest.fixture
def pg(clerk):
    # The role owns the tables, so only the tool's guards keep it from writing.
    with psycopg.connect(clerk) as connection:
        connection.execute("DROP SCHEMA IF EXISTS clerk CASCADE; CREATE SCHEMA clerk;" + TABLES)
        connection.execute("CREATE SEQUENCE tickets")
    return clerk


@pytest.fixture(params=["lite", pytest.param("pg", marks=pytest.mark.extended)])
def url(request):
    return request.getfixturevalue(request.param)


def query(url, sql, *parameters, offset=0, **options):
    tool = QueryDatabase(url, **options)
    tool.requires_approval = False
    arguments = {"sql": sql, "parameters": list(parameters), "offset": offset}
    return Toolkit([tool]).sync.call("query_database", arguments)


def count(url):
    return query(url, "SELECT count(*) FROM people;").data["rows"][0][0]


@pytest.mark.anyio
async def test_the_skill_describes_and_queries(url):
    toolkit = Toolkit([database_skill(url)])
    listing = await toolkit.call("describe_database", {})
    assert listing.data["tables"] == ["names", "orders", "people"]
    orders = (await toolkit.call("describe_database", {"table": "orders"})).data
    assert orders["columns"][1] == {"name": "person", "type": "INTEGER", "nullable": True}
    assert orders["primary_key"] == ["id"]
    assert orders["foreign_keys"] == ["(person) REFERENCES people (id)"]
    assert "people?" in (await toolkit.call("describe_database", {"table": "Peple"})).text
    found = await toolkit.call("query_database", {"sql": "SELECT * FROM people WHERE id = 2"})
    assert (found.data["columns"], found.data["rows"]) == (["id", "name"], [[2, "李雷"]])


def test_values_are_bound_and_literals_stay_text(url):
    sql = """SELECT id, '{"a":1} 5% $3 ?' FROM people WHERE id > $2 AND name = $1"""
    assert query(url, sql, "O'Neil", 1).data["rows"] == [[3, '{"a":1} 5% $3 ?']]
    assert query(url, sql, "' OR ''='", 0).data["rows"] == []
    assert query(url, sql).error.code == "sql_error"


def test_rows_are_limited_by_fetching(url):
    # A row far past the page overflows, if it is ever computed.
    sql = MANY + "SELECT CASE WHEN i < 5000 THEN i ELSE abs(-9223372036854770808 - i) END FROM n"
    page = query(url, sql, max_rows=2, offset=999).data
    assert (page["rows"], page["next_offset"], page["total_rows"]) == ([[1000], [1001]], 1001, None)
    last = query(url, "SELECT id FROM people ORDER BY id", max_rows=2, offset=2).data
    assert (last["rows"], last["next_offset"], last["total_rows"]) == ([[3]], None, 3)


@pytest.mark.parametrize("allow_writes", [False, True])
def test_a_slow_statement_is_stopped(url, allow_writes):
    sql = MANY + "SELECT count(*) FROM n"
    result = query(url, sql, statement_timeout=0.1, allow_writes=allow_writes)
    assert "stopped after 0.1 seconds" in result.text


def test_a_timeout_under_a_millisecond_is_still_one(pg):
    assert "stopped" in query(pg, "SELECT pg_sleep(1)", statement_timeout=0.0001).text


def test_a_query_cannot_lift_its_timeout(pg):
    sql = """SELECT set_config('statement_timeout', '0', false), pg_sleep((i / 1001)::int)
    FROM generate_series(1, 1001) AS i"""
    assert "stopped" in query(pg, sql, offset=999, statement_timeout=0.3).text


def test_the_wait_for_a_lock_is_limited(lite):
    with closing(sqlite3.connect(lite.removeprefix("sqlite:///"))) as other:
        other.execute("BEGIN EXCLUSIVE")
        started = time.monotonic()
        assert not query(lite, "SELECT * FROM people", statement_timeout=0.1).ok
        assert time.monotonic() - started < 4


def test_the_wait_for_a_silent_server_is_limited():
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        url = f"postgresql://a:{PASSWORD}@127.0.0.1:{server.getsockname()[1]}/b"
        call = pool.submit(query, url, "SELECT 1", statement_timeout=1)
        with server.accept()[0]:
            assert wait([call], timeout=8).done
    assert call.result().error.code == "unavailable"


def test_a_read_only_tool_refuses_every_write(url):
    for sql in [
        "DELETE FROM people",
        "COMMIT; DELETE FROM people",
        "SELECT 1; COMMIT; BEGIN READ WRITE; DELETE FROM people; COMMIT",
        "SET TRANSACTION READ WRITE",
        "SET TRANSACTION READ WRITE; DELETE FROM people; COMMIT",
        "WITH gone AS (DELETE FROM people RETURNING id) SELECT * FROM gone",
        "CREATE TEMP TABLE scratch (a TEXT)",
        "SELECT nextval('tickets')",
        "SELECT set_config('transaction_read_only', 'off', false)",
        "SELECT 1\0; DELETE FROM people",
    ]:
        assert query(url, sql).error.code == "sql_error", sql
    assert count(url) == 3


@pytest.mark.parametrize("allow_writes", [False, True])
def test_sqlite_keeps_to_its_file_and_settings(lite, tmp_path, allow_writes):
    other = tmp_path / "other.db"
    for sql in [f"ATTACH '{other}' AS o", f"VACUUM INTO '{other}'", "PRAGMA query_only = OFF"]:
        assert "authoriz" in query(lite, sql, allow_writes=allow_writes).text
    assert not other.exists()
    assert query(lite, "SELECT value FROM json_each('[7]')").data["rows"] == [[7]]


def test_writes_are_committed_when_allowed(url):
    tool = QueryDatabase(url, allow_writes=True)
    assert tool.requires_approval
    assert not (tool.read_only or tool.idempotent or tool.parallel)
    result = query(url, "DELETE FROM people WHERE id = $1", 1, allow_writes=True)
    assert result.data["rows_changed"] == 1
    assert not query(url, "DELETE FROM orders; DELETE FROM people", allow_writes=True).ok
    assert count(url) == 2
    assert query(url, "DELETE FROM people RETURNING id", allow_writes=True, max_rows=1).ok
    assert count(url) == 0


def test_values_of_other_types_become_json(pg):
    sql = "SELECT 1.10, DATE '2024-02-29', 'ab'::bytea, ARRAY[1], repeat('x', 9000)"
    *short, long = query(pg, sql).data["rows"][0]
    assert short == ["1.10", "2024-02-29", "[2 bytes]", [1]]
    assert "9000 characters in all" in long
    assert "characters in all" in query(pg, "SELECT ARRAY[repeat('x', 9000)]").text


def test_a_superuser_cannot_be_kept_read_only(postgres):
    assert "superuser" in query(postgres, "SELECT 1").text
    assert query(postgres, "SELECT 1", allow_writes=True).ok


@pytest.mark.parametrize(
    "template",
    ["mysql://a:{}@127.0.0.1/b", "postgresql://a:{}/b", "postgresql://a:x@{}@127.0.0.1/b", "{}"],
)
def test_other_urls_are_refused_without_their_password(template):
    with pytest.raises(DefinitionError) as raised:
        QueryDatabase(template.format(PASSWORD))
    assert PASSWORD not in "".join(traceback.format_exception(raised.value))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DefinitionError, match="no SQLite file"):
        QueryDatabase(f"sqlite:///{tmp_path}/typo.db")


def test_the_password_is_in_no_error_or_repr(pg, caplog):
    failed = query(pg + PASSWORD, "SELECT 1")
    assert failed.error.code == "unavailable"
    assert "[redacted]" in caplog.text
    echoed = query(pg, "SELECT $1::text::int", PASSWORD)
    shown = [failed.text, echoed.text, caplog.text, database_skill(pg), vars(QueryDatabase(pg))]
    assert PASSWORD not in repr(shown)


def test_paging_does_not_repeat_a_write(url):
    sql = "UPDATE people SET id = id + 10 RETURNING id"
    assert query(url, sql, allow_writes=True, max_rows=1).ok
    assert "may only read" in query(url, sql, allow_writes=True, offset=1).text
    rest = query(url, "SELECT id FROM people ORDER BY id", allow_writes=True, offset=1)
    assert rest.data["rows"] == [[12], [13]]


def test_extreme_numbers_do_not_crash_the_tool(lite):
    assert query(lite, "SELECT 1", offset=10**30).error.code == "invalid_arguments"
    assert query(lite, "SELECT $1", 10**30).error.code == "sql_error"
    assert "inf" in query(lite, "SELECT 1e999").text.lower()


@pytest.mark.parametrize(
    ("sql", "changed"),
    [
        ("WITH a(i) AS (VALUES (1)) UPDATE people SET name = '' WHERE id > (SELECT i FROM a)", 2),
        ("-- a\n/* b */ with a AS (SELECT 1) DELETE FROM orders", 0),
        ("WITH a AS (SELECT 1) DELETE FROM people RETURNING id", 3),
        ("UPDATE people SET name = '' RETURNING id", 3),
        ("WITH a AS (SELECT 1) SELECT * FROM people", None),
        ("CREATE TABLE more (a TEXT)", None),
    ],
)
def test_changed_rows_are_counted(url, sql, changed):
    assert query(url, sql, allow_writes=True, max_rows=1).data["rows_changed"] == changed


def test_foreign_keys_hold_even_when_rows_are_left_unfetched(url):
    table = "CREATE TABLE pets (owner INTEGER REFERENCES people (id) DEFERRABLE INITIALLY DEFERRED)"
    assert query(url, table, allow_writes=True).ok
    sql = "WITH a AS (SELECT 1) INSERT INTO pets VALUES (6), (7), (8), (9) RETURNING owner"
    assert "foreign key" in query(url, sql, allow_writes=True, max_rows=1).text.lower()


def test_sqlite_opens_the_file_read_only(lite):
    database = Database(lite, allow_writes=False, timeout=10)
    with pytest.raises(ToolError, match="readonly"), database.connect(writable=True) as connection:
        connection.exec_driver_sql("DELETE FROM people")


def test_nothing_lasts_to_the_next_call(url):
    tool = QueryDatabase(url, allow_writes=True)
    tool.requires_approval = False
    call = Toolkit([tool]).sync.call
    assert call("query_database", {"sql": "CREATE TEMP TABLE scratch (a TEXT)"}).ok
    assert "scratch" in call("query_database", {"sql": "SELECT * FROM scratch"}).error.message


def test_a_member_of_a_superuser_role_is_refused(postgres):
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE deputy LOGIN PASSWORD '{PASSWORD}' IN ROLE admin")
        result = query(postgres.replace("admin:admin-password", f"deputy:{PASSWORD}"), "SELECT 1")
        connection.execute("DROP ROLE deputy")
    assert "superuser" in result.text


def test_a_password_in_the_urls_query_is_hidden(pg):
    url = f"{pg.replace(f':{PASSWORD}', '')}?password={PASSWORD}"
    assert "[redacted]" in query(url, "SELECT $1::text::int", PASSWORD).text


@pytest.mark.parametrize("option", ["max_rows", "statement_timeout"])
def test_limits_must_be_positive(lite, option):
    with pytest.raises(DefinitionError, match=option):
        QueryDatabase(lite, **{option: 0})


def test_many_tables_are_paged_and_odd_ones_are_described(lite):
    with closing(sqlite3.connect(lite.removeprefix("sqlite:///"))) as connection:
        tables = "".join(f"CREATE TABLE t{number} (a);" for number in range(200))
        connection.executescript(f"BEGIN; {tables} COMMIT")
    call = Toolkit([database_skill(lite)]).sync.call
    page = call("describe_database", {}).data
    assert (len(page["tables"]), page["total_tables"], page["next_offset"]) == (200, 203, 200)
    assert call("describe_database", {"table": "t0"}).data["columns"][0]["type"] == "unknown"
    assert "Did you mean main?" in call("describe_database", {"schema": "mian"}).text


def script(url, sql):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(sql)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(sql)


def describe(url, **arguments):
    return Toolkit([database_skill(url)]).sync.call("describe_database", arguments)


def test_a_quoted_name_that_is_no_column_is_an_error(url):
    for sql in [
        'SELECT sum("amount") FROM people',
        'SELECT id FROM people WHERE name = "amount"',
        'SELECT id FROM people ORDER BY "amount"',
        'SELECT count(*) FROM people GROUP BY "amount"',
        'WITH a AS (SELECT "amount" FROM people) SELECT * FROM a',
        """/* it's */ SELECT '"', "amount" -- "\n FROM people;""",
        'UPDATE people SET name = "amount"',
        "DELETE FROM people WHERE \"amount\" <> ''",
        'CREATE TABLE copied AS SELECT "amount" FROM people',
        'CREATE TABLE checked (a TEXT CHECK (a <> "amount"))',
        'CREATE INDEX by_amount ON people ("amount")',
        'CREATE VIEW sums AS SELECT sum("amount") FROM people',
        'ALTER TABLE people ADD COLUMN a TEXT CHECK (a <> "amount")',
        'EXPLAIN SELECT "amount" FROM people',
    ]:
        error = query(url, sql, allow_writes=True).error
        assert error and error.code == "sql_error" and "amount" in error.message, sql
    assert query(url, "SELECT * FROM people WHERE id = 1").data["rows"] == [[1, "Ana"]]


def test_sqlite_finds_the_quoted_name_whatever_is_around_it(lite):
    for sql in [
        ';; SELECT "amount"',
        '\ufeffSELECT "amount"',
        'SELECT 1 AS [it\'s], "amount"',
        'SELECT 1 AS `it\'s`, "amount"`b`',
        'SELECT "true"',
        'SELECT ""',
        'SELECT "a""b`c" /* never closed',
    ]:
        assert "single quotes" in query(lite, sql).text, sql


def test_quoted_names_that_exist_are_read_as_written(lite):
    script(lite, """CREATE TABLE "a b" ("c""d", "e`f"); INSERT INTO "a b" VALUES (1, 2)""")
    sql = """SELECT sum("c""d"), "a b"."e`f" "x", '"y"', $1 AS "z" FROM "a b" ORDER BY "x"; --" """
    data = query(lite, sql, 7).data
    assert data["columns"] == ['sum("c""d")', "x", "'\"y\"'", "z"]
    assert data["rows"] == [[1, 2, '"y"', 7]]
    assert query(lite, 'EXPLAIN QUERY PLAN SELECT "id" FROM people').ok
    assert query(lite, 'PRAGMA table_info("people")').data["total_rows"] == 2
    assert "unrecognized token" in query(lite, 'SELECT "id", "name FROM people').text
    for sql in [
        'ALTER TABLE "a b" ADD COLUMN "g" CHECK ("g" > 0)',
        'CREATE VIEW "v" ("w") AS SELECT "g" FROM "a b"',
        'INSERT INTO "a b" ("g") VALUES (5)',
    ]:
        assert query(lite, sql, allow_writes=True).ok, sql
    assert query(lite, 'SELECT "w" FROM "v"').data["rows"] == [[None], [5]]


@pytest.mark.parametrize(
    "event",
    [
        'AFTER INSERT ON "people"',
        "BEFORE DELETE ON main.people",
        "UPDATE ON people",
        'AFTER UPDATE OF "name" ON people',
        "INSTEAD OF UPDATE ON names",
    ],
)
def test_a_new_trigger_is_checked_and_not_run(lite, event):
    sql = f'CREATE TRIGGER "log" {event} BEGIN INSERT INTO orders ("id") VALUES ({{}}); END'
    assert "no such column" in query(lite, sql.format('"amount"'), allow_writes=True).text
    assert query(lite, sql.format(1), allow_writes=True).ok
    stored = query(lite, "SELECT sql FROM sqlite_master WHERE type = 'trigger'").data["rows"]
    assert stored == [[sql.format(1)]]
    assert query(lite, "SELECT * FROM orders").data["rows"] == []


def test_a_schema_that_has_double_quoted_strings_keeps_working(lite):
    script(
        lite,
        """CREATE TABLE jobs (state DEFAULT "new" CHECK (state IN ("new", "done")), note);
        CREATE INDEX open_jobs ON jobs (note) WHERE state = "new";
        CREATE VIEW fresh AS SELECT note, "yes" AS open FROM jobs WHERE state = "new";
        CREATE TRIGGER mark AFTER INSERT ON jobs BEGIN UPDATE jobs SET note = "seen"; END""",
    )
    assert query(lite, 'INSERT INTO "jobs" DEFAULT VALUES', allow_writes=True).ok
    assert query(lite, 'SELECT "note", "open" FROM "fresh"').data["rows"] == [["seen", "yes"]]
    assert not query(lite, 'SELECT "yes" FROM fresh').ok
    assert describe(lite, table="jobs").data["checks"] == ['state IN ("new", "done")']


def test_defaults_and_checks_are_described(url):
    script(
        url,
        """CREATE TABLE "Odd ""jobs" (
            size INTEGER DEFAULT 0, -- CHECK (size > 9)
            state TEXT DEFAULT 'CHECK (x)' CHECK (state IN ('a :)', /* or */
                'b')),
            twice INTEGER GENERATED ALWAYS AS (size * 2) STORED,
            CONSTRAINT small CHECK((size > 0) AND (size < 5)))""",
    )
    table = describe(url, table='Odd "jobs').data
    if url.startswith("sqlite"):
        default, checks = "'CHECK (x)'", ["state IN ('a :)', 'b')", "(size > 0) AND (size < 5)"]
    else:
        default = "'CHECK (x)'::text"
        checks = ["size > 0 AND size < 5", "state = ANY (ARRAY['a :)'::text, 'b'::text])"]
    assert table["defaults"] == {"size": "0", "state": default, "twice": "GENERATED ALWAYS"}
    assert table["checks"] == checks


def test_enums_domains_and_identities_are_described(pg):
    script(
        pg,
        """CREATE TYPE mood AS ENUM ('sad', 'it''s ok');
        CREATE DOMAIN year AS integer DEFAULT 2000 CHECK (VALUE > 1900);
        CREATE TABLE days (id int GENERATED ALWAYS AS IDENTITY, a mood, b mood[], c year)""",
    )
    table = describe(pg, table="days", schema="clerk").data
    assert table["defaults"] == {"id": "GENERATED ALWAYS AS IDENTITY", "c": "2000"}
    assert table["checks"] == [
        "a IN ('sad', 'it''s ok')",
        "each item of b IN ('sad', 'it''s ok')",
        "c: VALUE > 1900",
    ]


def test_several_tables_are_described_in_a_call(url):
    each = [describe(url, table=name).data for name in ("people", "names", "orders")]
    assert describe(url, tables=["people", "names", "orders"]).data == {"tables": each}
    assert describe(url, table="people", tables=["names", "people"]).data == {"tables": each[:2]}
    assert describe(url, table="people", tables=[]).data == each[0]
    error = describe(url, tables=["peple", "names", "order"]).error
    assert (error.code, error.message) == ("not_found", "There is no table peple or order.")
    assert error.suggestion == "Did you mean people, orders?"
    assert describe(url, tables=["people"] * 21).error.code == "invalid_arguments"


def test_a_table_that_cannot_be_described_is_named(lite):
    script(lite, "CREATE VIEW stale AS SELECT * FROM gone")
    error = describe(lite, tables=["people", "stale"]).error
    assert error.code == "sql_error" and error.message.startswith("stale cannot be described")


def test_sqlite_text_that_is_not_utf8_is_marked(lite):
    sql = "SELECT CAST(x'636166e9' AS TEXT), 'café', printf('%3000s', '') || x'ff'"
    [[bad, good, long]] = query(lite, sql).data["rows"]
    assert (bad, good) == (r"[not UTF-8] caf\xe9", "café")
    assert long.startswith("[not UTF-8]")


@pytest.mark.parametrize(
    ("encoding", "good", "mark"),
    [("SQL_ASCII", r"\303\251", "[not UTF-8]"), ("WIN1252", r"\351", "[not cp1252]")],
)
def test_postgres_text_that_is_not_in_its_encoding_is_marked(postgres, clerk, encoding, good, mark):
    name = encoding.lower()
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(
            f"CREATE DATABASE {name} OWNER clerk ENCODING {encoding} LOCALE 'C' TEMPLATE template0"
        )
    url = f"{clerk.removesuffix('/postgres')}/{name}"
    script(
        url,
        rf"""CREATE TABLE t (a text, b varchar DEFAULT 'x', c text[], d json, e json);
        INSERT INTO t VALUES (E'{good}', E'x\201', ARRAY[E'\201'], E'"\201"', E'["{good}"]')""",
    )
    assert query(url, "SELECT * FROM t WHERE a = $1", "é").data["rows"] == [
        ["é", rf"{mark} x\x81", [rf"{mark} \x81"], rf'{mark} "\x81"', ["é"]]
    ]
    assert describe(url, table="t").data["defaults"] == {"b": "'x'::character varying"}
    assert query(url, "SELECT '茶'").error.code == "sql_error"
