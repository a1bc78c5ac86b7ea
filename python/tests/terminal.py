"""Runs a program on a pseudo-terminal, as a person would."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time

PATIENCE = 60


class Terminal:
    def __init__(self, *command, columns=120, **environment):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, columns, 0, 0))
        self.process = subprocess.Popen(
            command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={**os.environ, "TERM": "xterm", **environment},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Waits for `text`, and returns what came before it."""
        deadline = time.monotonic() + PATIENCE
        while text.encode() not in self.unread:
            assert self._read(deadline), f"no {text!r} in {self.unread!r}"
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def finish(self):
        """Waits for the program to end, and returns its status and the rest of its output."""
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline):
            pass
        return self.process.wait(1), self.unread.decode().replace("\r\n", "\n")

    def _read(self, deadline):
        if not select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0]:
            return False
        try:
            data = os.read(self.master, 1 << 16)
        except OSError:  # How Linux reports that the program has closed the terminal.
            return False
        self.unread += data
        return bool(data)
