"""PostgreSQL, pgbouncer, Temporal and Gitea servers of the tests' own, on loopback."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def postgres_binaries():
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if shutil.which("pg_config"):
        found = subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True)
        folders.insert(0, Path(found.stdout.strip()))
    return next((folder for folder in folders if (folder / "initdb").exists()), None)


def pgbouncer_binary():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


class Postgres:
    """`url` is that of its superuser."""

    def __enter__(self):
        # PostgreSQL will not run as root, and another user cannot enter pytest's folders.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = tempfile.mkdtemp()
        if self._user:
            shutil.chown(self._folder, self._user)
        secret = Path(self._folder, "password")
        secret.write_text("admin-password")
        secret.chmod(0o644)
        login = ["-U", "admin", "-A", "password", "--pwfile=password"]
        self._run("initdb", *login, "-E", "UTF8", "--no-locale", "--no-sync")
        self._port = free_port()
        self.url = f"postgresql://admin:admin-password@127.0.0.1:{self._port}/postgres"
        self.start()
        return self

    def __exit__(self, *_):
        with contextlib.suppress(subprocess.CalledProcessError):
            self.crash()
        shutil.rmtree(self._folder)

    def start(self, options=""):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -F {options}"
        self._run("pg_ctl", "-w", "-l", "log", "-o", options, "start")

    def crash(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def _run(self, program, *arguments):
        command = [postgres_binaries() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True)


class PgBouncer:
    """A pooler in transaction mode for a database on loopback. `url` leads through it."""

    def __init__(self, server_url, **settings):
        self._server = urlsplit(server_url)
        self._port = free_port()
        self.url = server_url.replace(f":{self._server.port}/", f":{self._port}/")
        self._settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self._port,
            "unix_socket_dir": "",
            "auth_type": "plain",
            "auth_file": "users",
            "pool_mode": "transaction",
            "default_pool_size": 3,
            # One client's transactions then go to different sessions, even with no other client.
            "server_round_robin": 1,
            **settings,
        }

    def __enter__(self):
        user = "nobody" if os.geteuid() == 0 else None
        self._folder = tempfile.mkdtemp()
        if user:
            shutil.chown(self._folder, user)
        database = f"{self._server.path[1:]} = host=127.0.0.1 port={self._server.port}"
        lines = ["[databases]", database, "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in self._settings.items()]
        login = f'"{self._server.username}" "{self._server.password}"'
        for name, text in {"pgbouncer.ini": "\n".join(lines), "users": login}.items():
            Path(self._folder, name).write_text(f"{text}\n")
            Path(self._folder, name).chmod(0o644)
        command = [pgbouncer_binary(), "-q", "pgbouncer.ini"]
        self._process = subprocess.Popen(command, cwd=self._folder, user=user)
        while self._process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
                return self
            time.sleep(0.01)
        self.__exit__()
        raise RuntimeError("pgbouncer did not start")

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)


class Temporal:
    def __enter__(self):
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        command = f"temporal server start-dev --headless --ip 127.0.0.1 --port {port}".split()
        self._process = subprocess.Popen([*command, "--log-level", "never"])
        for _ in range(600):
            if self.ask("activity", "count").returncode == 0:
                return self
            time.sleep(0.1)
        self.crash()
        raise RuntimeError("Temporal did not start")

    def __exit__(self, *_):
        self.crash()

    def crash(self):
        self._process.kill()
        self._process.wait()

    def ask(self, *arguments):
        command = ["temporal", *arguments, "--address", self.address]
        return subprocess.run(command, capture_output=True, text=True)


class Gitea:
    """An empty Gitea. `token` is that of its administrator, whose name is ana."""

    def __enter__(self):
        self._user = "nobody" if os.geteuid() == 0 else None  # Gitea will not run as root.
        self._folder = tempfile.mkdtemp()
        if self._user:
            shutil.chown(self._folder, self._user)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        sections = {
            "server": f"HTTP_ADDR=127.0.0.1 HTTP_PORT={port} ROOT_URL={self.url} DISABLE_SSH=true",
            "database": "DB_TYPE=sqlite3 SQLITE_JOURNAL_MODE=MEMORY",
            "security": "INSTALL_LOCK=true",
            "cron.update_checker": "ENABLED=false",
            "picture": "DISABLE_GRAVATAR=true",
            "log": "LEVEL=error",
        }
        lines = [line for name, text in sections.items() for line in (f"[{name}]", *text.split())]
        Path(self._folder, "app.ini").write_text("\n".join(lines))
        Path(self._folder, "app.ini").chmod(0o666)
        self._run("migrate")
        self._run("admin user create --admin --username ana --email ana@example.invalid"
                  " --random-password --must-change-password=false")  # fmt: skip
        self.token = self._run("admin user generate-access-token -u ana --scopes all --raw").strip()
        self._process = self._start("web", stdout=subprocess.DEVNULL)
        while self._process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return self
            time.sleep(0.05)
        self.__exit__()
        raise RuntimeError("Gitea did not start")

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def _start(self, arguments, **options):
        folder = self._folder
        own = {"HOME": folder, "USER": self._user or getpass.getuser(), "GITEA_WORK_DIR": folder}
        command = ["gitea", "--config", f"{folder}/app.ini", *arguments.split()]
        return subprocess.Popen(
            command, cwd=folder, env=os.environ | own, user=self._user, **options
        )

    def _run(self, arguments):
        with self._start(arguments, stdout=subprocess.PIPE, text=True) as process:
            output = process.stdout.read()
        assert process.returncode == 0, output
        return output
