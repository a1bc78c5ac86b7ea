"""The installed command on a terminal: tables, progress, the shell and signals."""

import os
import signal

import pytest
from terminal import Terminal

ENDLESS_ROWS = "SELECT * FROM generate_series(1, 1000000000000) AS t(i)"
ENDLESS_WORK = f"SELECT max(i % 7) FROM ({ENDLESS_ROWS}) AS t"


def screen(*arguments, columns=120):
    with Terminal("transom", *arguments, columns=columns) as terminal:
        return terminal.finish()


def test_a_table_lines_up_wide_characters_and_numbers():
    query = "SELECT * FROM (VALUES ('東京', 5), ('Rome!', NULL), ('', 12345)) AS t(city, n)"
    table = "city  │     n\n──────┼──────\n東京  │     5\nRome! │  NULL\n      │ 12345\n3 rows\n"
    assert screen("sql", query) == (0, table)


def test_a_wide_table_keeps_both_ends_and_says_what_it_left_out():
    columns = ", ".join(f"{i} AS column_{i}" for i in range(30))
    _, text = screen("sql", f"SELECT {columns}", columns=60)
    header = text.splitlines()[0]
    assert header == "column_0 │ column_1 │ … │ column_27 │ column_28 │ column_29"
    assert "25 of 30 columns do not fit" in text


@pytest.mark.parametrize(
    "arguments",
    [
        ["SELECT * FROM 'odd.csv'"],
        ["SELECT * FROM 'odd.csv'", "--format", "csv"],
        ["SELECT CAST(b AS INTEGER) FROM 'odd.csv'"],
    ],
)
def test_control_characters_never_reach_the_terminal(folder, arguments):
    (folder / "odd.csv").write_text('a\x1b[1m,b\n1,"\x1b[2J\x07\x9b\u202e"\n')
    _, text = screen("sql", *arguments)
    assert "\\u{1b}[2J" in text
    assert not set(text) & set("\x1b\x07\x9b\u202e")


def test_a_binary_format_is_not_printed():
    status, text = screen("sql", "SELECT 1", "--format", "parquet")
    assert (status, "-o" in text) == (1, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_earlier_output_and_nothing_else(folder, number):
    (folder / "out.csv").write_text("earlier")
    with Terminal("transom", "sql", ENDLESS_ROWS, "-o", "out.csv") as terminal:
        terminal.expect("wrote ")
        terminal.process.send_signal(number)
        assert terminal.finish()[0] == -number
    assert sorted(os.listdir()) == ["examples", "out.csv"]
    assert (folder / "out.csv").read_text() == "earlier"


def test_long_work_shows_progress_and_stops_on_ctrl_c():
    with Terminal("transom", "sql", ENDLESS_WORK) as terminal:
        terminal.expect(" s, computing")
        terminal.type("\x03")
        assert terminal.finish()[0] == -signal.SIGINT


def test_the_shell_outlives_errors_and_interrupts_and_keeps_history(folder):
    history = str(folder / "history")
    with Terminal("transom", "sql", "-t", "t=examples/golf.csv", TRANSOM_HISTORY=history) as shell:
        for keys, answer in [
            ("SELECT wnd FROM t;\r", 'did you mean "wind"?'),
            (f"{ENDLESS_WORK};\r", "computing"),
        ]:
            shell.expect("transom> ")
            shell.type(keys)
            shell.expect(answer)
        shell.type("\x03")
        shell.expect("cancelled")
        shell.expect("transom> ")
        shell.type("SELECT 'a;' AS text,\r")
        shell.expect("..> ")
        shell.type("6 * 7 AS answer;\r")
        shell.expect("a;   │     42")
        shell.expect("transom> ")
        shell.type("\x04")
        assert shell.finish()[0] == 0
    assert os.stat(history).st_mode & 0o077 == 0

    with Terminal("transom", "sql", TRANSOM_HISTORY=history) as shell:
        shell.expect("transom> ")
        shell.type("\x1b[A\r")
        shell.expect("a;   │     42")
