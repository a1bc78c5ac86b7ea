"""A PostgreSQL server to compare with, and the comparison of two engines' rows."""

import math
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import psycopg
import pyarrow as pa


def server_programs():
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    assert found[0], "PostgreSQL is not installed; scripts/test installs it"
    return Path(found[0]).resolve().parent


@contextmanager
def postgresql():
    """A connection to a new server on loopback, which lives in a temporary directory."""
    programs = server_programs()
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{home}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=home, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "tester", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {home} -c timezone=UTC -c fsync=off -c jit=off"
        run("pg_ctl", "-o", options, "-l", f"{home}/log", "-w", "start")
        try:
            address = {"host": "127.0.0.1", "port": port, "user": "tester", "dbname": "postgres"}
            with psycopg.connect(**address, autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")


def rows_of(table):
    table = pa.table(table)
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def same(got, want):
    """Whether two values, or lists of them, are equal. Inexact numbers must agree to 12 digits."""
    if isinstance(got, pa.MonthDayNano):
        # As psycopg reads an interval.
        years, months = divmod(abs(got.months), 12)
        days = (365 * years + 30 * months) * (-1 if got.months < 0 else 1) + got.days
        got = timedelta(days=days, microseconds=got.nanoseconds // 1000)
    if isinstance(want, list | tuple):
        alike = isinstance(got, list | tuple) and len(got) == len(want)
        return alike and all(same(*pair) for pair in zip(got, want, strict=True))
    numbers = all(type(value) in (int, float, Decimal) for value in (got, want))
    if numbers and float in (type(got), type(want)):
        both_nan = math.isnan(got) and math.isnan(want)
        return both_nan or math.isclose(got, want, rel_tol=1e-12, abs_tol=1e-15)
    return got == want and (numbers or isinstance(got, bool) == isinstance(want, bool))
