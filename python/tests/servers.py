"""Database servers on loopback, in temporary folders, each with a log of what it was asked."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pymysql

PASSWORD = "s3cret/pass"
IN_URL = "s3cret%2Fpass"
# Neither server should run as root.
OWNER = "nobody" if os.geteuid() == 0 else None


@dataclass
class Server:
    name: str
    url: str
    connect: Callable
    log: Path | None = None
    authority: Path | None = None
    kill: Callable | None = None

    def run(self, sql, rows=None):
        """Runs a statement with the database's own driver, once for each of any `rows`."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            if rows is None:
                cursor.execute(sql)
            elif rows:
                mark = "?" if self.name == "lite" else "%s"
                cursor.executemany(f"{sql} VALUES ({', '.join([mark] * len(rows[0]))})", rows)
            found = list(cursor.fetchall()) if cursor.description else None
            connection.commit()
            return found

    @contextmanager
    def listening(self):
        """Gives a function that returns what the server has logged since."""
        with self.log.open(errors="replace") as log:
            log.seek(0, os.SEEK_END)
            yield log.read


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def home():
    """A folder with a certificate for localhost, and the authority that signed it."""
    with tempfile.TemporaryDirectory() as folder:
        if OWNER:
            shutil.chown(folder, OWNER)
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        own = "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
        signed = f"-subj /CN=localhost -CA ca.pem -CAkey ca.key {own}"
        for options in (
            "-subj /CN=tests -keyout ca.key -out ca.pem",
            f"{signed} -keyout server.key -out server.pem",
        ):
            run(folder, *f"{new} {options}".split())
        yield Path(folder)


def run(folder, *command):
    done = subprocess.run(command, user=OWNER, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    assert found, f"{name} is not installed; scripts/test installs it"
    return Path(found).resolve()


@contextmanager
def postgresql(*settings, locale=("--locale=C.UTF-8",)):
    programs = program("initdb", *Path("/usr/lib/postgresql").glob("*/bin")).parent
    with home() as folder:
        port, data = free_port(), ["-D", folder / "data"]
        (folder / "password").write_text(PASSWORD)
        access = ["-U", "tester", "-A", "scram-sha-256", "--pwfile=password"]
        run(folder, programs / "initdb", *data, *access, "-E", "UTF8", *locale, "--no-sync")
        tls = ["ssl=on", f"ssl_cert_file={folder}/server.pem", f"ssl_key_file={folder}/server.key"]
        settings = " -c ".join(["timezone=UTC", "fsync=off", "jit=off", *tls, *settings])
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c {settings}"
        run(folder, programs / "pg_ctl", *data, "-o", options, "-l", "log", "-w", "start")
        url = f"postgres://tester:{IN_URL}@localhost:{port}/postgres"

        def kill():
            if (folder / "data/postmaster.pid").exists():
                run(folder, programs / "pg_ctl", *data, "-m", "immediate", "-w", "stop")

        try:
            log, authority = folder / "log", folder / "ca.pem"
            yield Server("pg", url, lambda: psycopg.connect(url), log, authority, kill)
        finally:
            kill()


@contextmanager
def mariadb(*settings):
    with home() as folder:
        port, data = free_port(), ["--no-defaults", f"--datadir={folder}/data"]
        small = ["--innodb-log-file-size=32M", "--innodb-flush-log-at-trx-commit=0"]
        run(folder, program("mariadb-install-db"), *data, *small, "--skip-test-db")
        (folder / "start.sql").write_text(
            "CREATE DATABASE shop CHARACTER SET utf8mb4;\n"
            f"CREATE USER tester@localhost IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON *.* TO tester@localhost WITH GRANT OPTION;\n"
        )
        options = [
            *("--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"),
            *(f"--ssl-cert={folder}/server.pem", f"--ssl-key={folder}/server.key"),
            *(f"--init-file={folder}/start.sql", f"--general-log-file={folder}/log"),
            f"--log-error={folder}/errors",
        ]
        command = [program("mariadbd", "/usr/sbin"), *data, *small, *options, *settings]
        login = {"host": "127.0.0.1", "port": port, "user": "tester", "password": PASSWORD}

        def connect():
            return pymysql.connect(**login, database="shop", ssl_disabled=True)

        with subprocess.Popen(command, user=OWNER, cwd=folder) as process:
            try:
                while True:
                    assert process.poll() is None, (folder / "errors").read_text()
                    with suppress(pymysql.OperationalError), connect():
                        break
                    time.sleep(0.1)
                url = f"mysql://tester:{IN_URL}@localhost:{port}/shop"
                yield Server("my", url, connect, folder / "log", folder / "ca.pem", process.kill)
            finally:
                process.kill()


@contextmanager
def sqlite():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "shop.db")
        path.touch()
        yield Server("lite", f"sqlite://{path}", lambda: sqlite3.connect(path))
