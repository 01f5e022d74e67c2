"""PostgreSQL behind a pooler in transaction mode, and at its limit of connections."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.servers import Postgres, free_port
from tool4py import DefinitionError, SchemaTool, Toolkit

SETTINGS = "current_setting('lock_timeout'), current_setting('synchronous_commit')"


def bank(url, effects):
    return Toolkit([SchemaTool("pay", "", {}, effects.append)], store=url).sync


def test_every_call_of_many_clients_succeeds(pooled):
    effects = []

    def client(number):
        toolkit = bank(pooled, effects)
        return all(toolkit.call("pay", key=f"{number}-{n}").ok for n in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(client, range(4))) == [True] * 4
    assert len(effects) == 80


@pytest.mark.parametrize(("given", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_each_write_has_its_settings_and_no_other_client_does(
    pgbouncer, empty_database, given, used
):
    Toolkit(store=empty_database)
    with psycopg.connect(empty_database) as direct:
        direct.execute(f"""
            ALTER DATABASE {direct.info.dbname} SET synchronous_commit = {given};
            CREATE TABLE seen (lock_timeout text, synchronous_commit text);
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN INSERT INTO seen SELECT {SETTINGS}; RETURN NULL; END $$;
            CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON tool4py_calls
                INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()""")
    with pgbouncer(empty_database, default_pool_size=1) as pooler:
        toolkit = bank(pooler.url, [])
        assert all(toolkit.call("pay", key=str(n)).ok for n in range(10))
        with psycopg.connect(pooler.url) as other:
            assert other.execute("SELECT * FROM seen").fetchall() == [("4s", used)] * 20
            assert other.execute(f"SELECT {SETTINGS}").fetchone() == ("0", given)
            assert other.execute("SELECT name FROM pg_prepared_statements").fetchall() == []


@pytest.mark.parametrize("store", ["postgres", "pgbouncer"], indirect=True)
def test_a_wrong_password_or_database_is_the_programmers_mistake(store):
    with pytest.raises(DefinitionError, match="authentication failed"):
        Toolkit(store=store.replace("admin-password", "wrong"))
    with pytest.raises(DefinitionError, match=r"does not exist|no such database"):
        Toolkit(store=f"{store.rpartition('/')[0]}/missing")


def assert_starts_while_full(url, caplog, words):
    effects = []
    with contextlib.ExitStack() as others:
        with pytest.raises(psycopg.OperationalError, match=words):
            for _ in range(10):
                others.enter_context(psycopg.connect(url))
        toolkit = bank(url, effects)
        assert words in caplog.text
    assert (toolkit.call("pay", key=os.urandom(4).hex()).ok, effects) == (True, [{}])


def test_a_replica_starts_while_its_server_is_full(postgres, caplog):
    with Postgres() as server:
        server.crash()
        server.start("-c max_connections=6")
        with psycopg.connect(server.url) as admin:
            admin.execute("CREATE ROLE one LOGIN PASSWORD 'admin-password' CONNECTION LIMIT 1")
            admin.execute("CREATE ROLE any_ LOGIN PASSWORD 'admin-password'")
            admin.execute("CREATE SCHEMA AUTHORIZATION one; CREATE SCHEMA AUTHORIZATION any_")
        for role, words in [
            ("one", "too many connections for role"),
            ("any_", "connection slots are reserved"),
            ("admin", "too many clients"),
        ]:
            assert_starts_while_full(server.url.replace("admin:", f"{role}:"), caplog, words)


def test_a_replica_starts_while_its_pooler_is_full(pgbouncer, empty_database, caplog):
    with pgbouncer(empty_database, max_client_conn=2) as pooler:
        assert_starts_while_full(pooler.url, caplog, "no more connections allowed")


def test_a_replica_starts_while_the_server_behind_its_pooler_is_down(pgbouncer, caplog):
    down = f"postgresql://ana:hunter2@127.0.0.1:{free_port()}/calls"
    with pgbouncer(down, client_login_timeout=0.2) as pooler:
        for _ in range(2):
            Toolkit(store=pooler.url)
    assert caplog.text.count("does not answer yet") == 2
