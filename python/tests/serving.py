"""Starts `transom serve` on loopback, and talks to it without a driver."""

import os
import re
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

PASSWORD = "an example password"


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    log: Path

    def connect(self, **options):
        options = {"user": "transom", "password": PASSWORD, "autocommit": True, **options}
        return psycopg.connect(host="127.0.0.1", port=self.port, connect_timeout=20, **options)

    def psql(self, *commands):
        command = ["psql", "-XA", "-h", "127.0.0.1", "-p", str(self.port), "-U", "transom"]
        command += ["-v", "ON_ERROR_STOP=1", *(f"--command={it}" for it in commands)]
        environment = {**os.environ, "PGPASSWORD": PASSWORD, "LC_ALL": "C.UTF-8"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    def resident_bytes(self):
        return int(self.stat()[21]) * os.sysconf("SC_PAGE_SIZE")

    def cpu_seconds(self):
        return sum(map(int, self.stat()[11:13])) / os.sysconf("SC_CLK_TCK")

    def stat(self):
        return Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()

    def wait_until_idle(self):
        """Fails if it is still computing after 20 seconds."""
        for _ in range(40):
            before = self.cpu_seconds()
            time.sleep(0.5)
            if self.cpu_seconds() - before < 0.02:
                return
        raise AssertionError("the server is still busy")


@contextmanager
def serve(*arguments, password=PASSWORD, cwd=None):
    command = ["transom", "serve", "--port", "0", *map(str, arguments)]
    environment = {**os.environ, "TRANSOM_PASSWORD": password}
    with tempfile.NamedTemporaryFile() as output:
        log = Path(output.name)
        process = subprocess.Popen(
            command, env=environment, cwd=cwd, stdin=subprocess.DEVNULL, stderr=output
        )
        try:
            while not (found := re.search(r"listening on .*:(\d+)/", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.02)
            yield Server(process, int(found[1]), log)
        finally:
            process.kill()
            process.wait()


class Wire:
    """The protocol's messages, on a socket of its own or on one that a driver has logged in."""

    def __init__(self, server, connection=None):
        if connection:
            self.socket = socket.socket(fileno=os.dup(connection.fileno()))
        else:
            self.socket = socket.create_connection(("127.0.0.1", server.port))
        self.socket.settimeout(30)
        self.file = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def send(self, kind, *parts):
        body = b"".join(it.encode() + b"\0" if isinstance(it, str) else it for it in parts)
        self.socket.sendall(kind + struct.pack("!i", len(body) + 4) + body)

    def receive(self):
        """A message's kind and body, or None once the server has hung up."""
        try:
            header = self.file.read(5)
        except ConnectionResetError:
            return None
        if not header:
            return None
        return header[:1].decode(), self.file.read(struct.unpack("!i", header[1:])[0] - 4)

    def sync(self):
        """Sends Sync, and returns the messages before ReadyForQuery."""
        self.send(b"S")
        messages = []
        while (message := self.receive())[0] != "Z":
            messages.append(message)
        return messages
