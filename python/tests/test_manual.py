"""Runs the manual's commands on a terminal, and its Python, page by page."""

import re
from pathlib import Path

import pytest
from terminal import Terminal

ROOT = Path(__file__).parents[2]
NAMES = [
    "builder",
    "command",
    "databases",
    "explain",
    "live",
    "operators",
    "python",
    "transforms",
    "update-by",
]
PAGES = ["README.md", *(f"docs/{name}.md" for name in NAMES)]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", re.M)


def output_of(command):
    command = command.replace("\n> ", "\n").replace("cargo run --release --", "transom")
    with Terminal("bash", "-c", command) as terminal:
        # A slow machine may show a line of progress, which is then erased.
        return re.sub(r"[^\n]*\x1b\[2K", "", terminal.finish()[1])


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_do_what_the_page_says(page, folder):
    blocks = BLOCK.findall((ROOT / page).read_text())
    assert blocks
    variables = {}
    for language, block in blocks:
        if language == "python":
            exec(block, variables)
            continue
        for command, shown in COMMAND.findall(block):
            assert output_of(command) == shown, command
