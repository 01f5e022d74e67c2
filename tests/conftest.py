import json
import os
import subprocess
import sys
import tarfile
import threading
from io import BytesIO
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, settings

from tests.servers import PgBouncer, Postgres, pgbouncer_binary, postgres_binaries
from tests.sites import Site

RELEASE = "0b525bc"

# The tests start hundreds of processes, each of which would otherwise compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


# A test that has a fixture or a parameter of one of these names needs more than Python.
OUTSIDE = {"browser", "corpus", "empty_schema", "gitea", "pgbouncer", "postgres", "temporal"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        names = [*item.fixturenames, *(each for each in parameters if type(each) is str)]
        if not OUTSIDE.isdisjoint(names):
            item.add_marker("extended")


@pytest.fixture(params=["trio", "asyncio"])
def anyio_backend(request):
    return request.param


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def needs():
    """Skip a test that lacks something from outside; in CI, which must have it, fail."""

    def check(present, reason):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def released_files(root, tmp_path_factory):
    """Put some paths of release 0.1 into a new folder."""

    def extract(*paths):
        try:
            command = ["git", "archive", RELEASE, *paths]
            archive = subprocess.run(command, cwd=root, capture_output=True, check=True).stdout
        except (OSError, subprocess.CalledProcessError):
            pytest.skip(f"git's history does not have release 0.1, which is the commit {RELEASE}")
        folder = tmp_path_factory.mktemp("release")
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extraction_filter = getattr(tarfile, "data_filter", None)
            files.extractall(folder)
        return folder

    return extract


@pytest.fixture(scope="session")
def postgres(needs):
    """The URL of a PostgreSQL server's superuser."""
    needs(postgres_binaries(), "PostgreSQL's server is not installed")
    with Postgres() as server:
        yield server.url


@pytest.fixture
def empty_schema(postgres):
    name = f"test_{os.urandom(8).hex()}"
    with psycopg.connect(postgres) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    return f"{postgres}?options=-csearch_path%3D{name}"


@pytest.fixture
def pgbouncer(postgres, needs):
    """The class that starts a pooler."""
    needs(pgbouncer_binary(), "pgbouncer is not installed")
    return PgBouncer


@pytest.fixture
def empty_database(postgres):
    """A pooler does not pass on a URL's search_path, so a schema would not do for it."""
    name = f"test_{os.urandom(8).hex()}"
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres.removesuffix('/postgres')}/{name}"


@pytest.fixture
def pooled(pgbouncer, empty_database):
    with pgbouncer(empty_database) as pooler:
        yield pooler.url


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """The location of an empty store, of each kind that processes can share.

    A test may also ask for ``pgbouncer``, as an indirect parameter.
    """
    if request.param != "sqlite":
        return request.getfixturevalue("pooled" if request.param == "pgbouncer" else "empty_schema")
    return str(tmp_path / "calls.db")


@pytest.fixture
def start_site(needs):
    """Start a server. `tls` is the name on a certificate that only its `trust` accepts."""
    sites = []

    def start(host="127.0.0.1", port=0, tls=None):
        needs(host == "127.0.0.1" or sys.platform == "linux", "no second loopback address")
        sites.append(site := Site(host, port, tls))
        threading.Thread(target=site.serve_forever, args=(0.005,), daemon=True).start()
        return site

    yield start
    for site in sites:
        site.done.set()
        site.shutdown()
        site.server_close()


@pytest.fixture
def site(start_site):
    return start_site()


class Corpus:
    def __init__(self, folder):
        self.folder = folder

    def rows(self, name):
        with (self.folder / name).open(encoding="utf-8") as lines:
            return [json.loads(line) for line in lines]

    def json(self, name):
        return json.loads((self.folder / name).read_bytes())


@pytest.fixture(scope="session")
def corpus(needs):
    """Real tools and calls. They are not in the repository, so even CI may be without them."""
    folder = os.environ.get("TOOL4PY_CORPUS")
    if not folder:
        pytest.skip("needs real data that is not in the repository; TOOL4PY_CORPUS is not set")
    needs(Path(folder).is_dir(), f"TOOL4PY_CORPUS is {folder}, which is not a folder")
    return Corpus(Path(folder))
