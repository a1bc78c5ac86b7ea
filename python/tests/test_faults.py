"""Queries that outgrow memory, and faults that are injected while they run."""

import contextlib
import os
import random
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import random_queries

import transom

ROWS = 300_000
RANKED = "SELECT *, rank() OVER (PARTITION BY g ORDER BY x) AS r FROM 'in.parquet'"
ENDLESS = "SELECT rank() OVER (ORDER BY -i) FROM generate_series(1, 1000000000000) AS t(i)"


@pytest.fixture
def work(tmp_path, monkeypatch):
    """A working folder with an input, an earlier output and an empty temporary folder."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    groups = np.minimum(rng.zipf(1.5, ROWS), 5000)
    table = pa.table({"g": groups, "x": rng.permutation(ROWS), "s": groups.astype(str)})
    pq.write_table(table, "in.parquet", row_group_size=50_000)
    Path("out.csv").write_text("earlier")
    Path("spill").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "spill"))
    return tmp_path


def start(query, **options):
    command = ["transom", "sql", query, "--memory", "4MB", "-o", "out.csv"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def assert_nothing_changed():
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().rglob("*")) == ["in.parquet", "out.csv", "spill"]


def assert_fails(process, cause):
    assert re.fullmatch(f"error: .*{cause}.*\n", process.communicate()[1])
    assert process.returncode == 1
    assert_nothing_changed()


def wait_for_spill_file(process):
    while process.poll() is None:
        for handle in Path(f"/proc/{process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # It may have been closed since.
                if "/spill/" in os.readlink(handle):
                    return handle.stat()
        time.sleep(0.002)
    raise AssertionError("it never spilled")


def test_spilling_gives_the_same_rows_in_the_same_order(work):
    query = """SELECT *, rank() OVER w AS a, lag(s, 3) OVER w AS b, sum(x) OVER w AS c,
                      median(x) OVER (w ROWS 50 PRECEDING) AS d, max(x) OVER () AS e,
                      count(DISTINCT g) OVER (ORDER BY x ROWS 99 PRECEDING) AS f
               FROM 'in.parquet' WINDOW w AS (PARTITION BY g ORDER BY x)"""
    spilled = pa.table(transom.connect(memory="4MB").sql(query))
    assert spilled.equals(pa.table(transom.connect().sql(query)))


def test_a_frame_that_cannot_fit_names_its_function_and_the_limit(work):
    query = "SELECT median(x) OVER () FROM 'in.parquet'"
    assert_fails(start(query), "one frame of median does not fit in 4 MB")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_spill_files_have_no_name_and_a_signal_leaves_nothing(work, number):
    process = start(ENDLESS)
    assert wait_for_spill_file(process).st_nlink == 0
    process.send_signal(number)
    process.communicate(timeout=60)
    assert process.returncode == -number
    assert_nothing_changed()


@pytest.mark.parametrize(
    ("query", "cause"), [(RANKED, "cannot spill to"), ("FROM 'in.parquet'", "cannot write out.csv")]
)
def test_a_full_disk(work, query, cause):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    assert_fails(start(query, preexec_fn=limit_files), cause)


def test_a_truncated_parquet_file(work):
    os.truncate("in.parquet", os.path.getsize("in.parquet") // 2)
    assert_fails(start(RANKED), "in.parquet")


def test_an_input_that_changes_while_it_is_read(work):
    process = start(RANKED)
    wait_for_spill_file(process)
    process.send_signal(signal.SIGSTOP)
    with open("in.parquet", "ab") as file:
        file.write(b"more")
    process.send_signal(signal.SIGCONT)
    assert_fails(process, "changed while it was being read")


def test_a_column_may_hold_more_than_2_gb_of_text():
    chunk = pa.array([f"{row:04}" * 2500 for row in range(1000)])
    db = transom.connect()
    db.register("t", pa.table({"s": pa.chunked_array([chunk] * 220)}))
    batches = pa.RecordBatchReader.from_stream(db.sql("SELECT lag(s, 1000) OVER () AS s FROM t"))
    assert sum(pc.sum(pc.binary_length(b["s"])).as_py() or 0 for b in batches) == 219 * 10**7


def test_signals_are_checked_safely_while_pyarrow_has_released_the_gil():
    # A check falls due every 50 ms, and some of them while pyarrow reads these batches.
    batch = pa.record_batch({"n": range(70_000)})
    table = transom.connect().read(pa.Table.from_batches([batch] * 200))
    end = time.monotonic() + 2
    while time.monotonic() < end:
        assert len(table.to_arrow()) == 14_000_000


def test_mangled_sql_is_answered_or_refused_but_never_hits_a_bug():
    rng = random.Random(int(os.environ.get("TRANSOM_SEED", "0")))
    db = transom.connect()
    db.register("t", random_queries.table(rng, 12))
    answered = 0
    for _ in range(int(os.environ.get("TRANSOM_QUERIES", "2000"))):
        words, other = (re.findall(r"'[^']*'|\w+|\S", random_queries.query(rng)[0]) for _ in "ab")
        at, source = rng.randrange(len(words)), rng.randrange(len(other))
        words[at : at + rng.choice([0, 1, 1, 3])] = other[source : source + rng.choice([0, 1, 4])]
        text = re.sub(r"(?<=[<>:|!.]) (?=[=>:|\d])| (?=\. )", "", " ".join(words))
        try:
            db.sql(text).to_arrow()
            answered += 1
        except transom.Error as error:
            assert "a bug stopped" not in str(error), text
    assert answered > 0
