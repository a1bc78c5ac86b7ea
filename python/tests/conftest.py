import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from servers import postgresql

ROOT = Path(__file__).parents[2]
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder that holds only a copy of examples/."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def postgres():
    with postgresql() as server, server.connect() as connection:
        connection.autocommit = True
        yield connection


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    path = next(found, None)
    assert path, "these tests need Chromium, which scripts/test installs"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)
