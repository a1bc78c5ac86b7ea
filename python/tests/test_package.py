"""The Python package: data in and out, errors, threads and Ctrl-C."""

import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import transom

DATA = {"Sym": ["a", "b", "a", None], "px": [3.0, 1.0, 2.0, 5.0]}
RANK = "SELECT sym, rank() OVER (PARTITION BY sym ORDER BY px) AS r FROM t"
RANKED = {"Sym": DATA["Sym"], "r": [2, 1, 1, 1]}
ENDLESS = "FROM generate_series(1, 1000000000000) AS t(i)"


@pytest.fixture
def db():
    return transom.connect()


@pytest.mark.parametrize(
    "data",
    [
        pa.table(DATA),
        pa.record_batch(DATA),
        pa.concat_tables([pa.table(DATA)[:1], pa.table(DATA)[1:1], pa.table(DATA)[1:]]),
        pd.DataFrame(DATA),
        pd.DataFrame(DATA).astype({"Sym": "category"}),
        pl.DataFrame(DATA),
        pl.DataFrame(DATA).cast({"Sym": pl.Categorical}),
    ],
)
def test_any_data_frame_goes_in(db, data):
    db.register("t", data)
    assert pa.table(db.sql(RANK)).to_pydict() == RANKED


def test_any_data_frame_comes_out_and_a_table_can_be_read_again(db):
    db.register("t", pa.table(DATA))
    ranked = db.sql(RANK)
    assert ranked.columns == ["Sym", "r"]
    assert ranked.to_arrow().to_pydict() == RANKED
    assert ranked.to_polars().to_dict(as_series=False) == RANKED
    assert pl.DataFrame(ranked).to_dict(as_series=False) == RANKED
    assert ranked.to_pandas()["r"].tolist() == RANKED["r"]
    assert duckdb.sql("SELECT sum(r) FROM ranked").fetchall() == [(5,)]


def test_pandas_gets_every_digit_of_integers_among_nulls(db):
    db.register("t", pa.table({"id": [2**53 + 1, 1]}))
    frame = db.sql("SELECT id, lag(id) OVER () AS x, DATE '2025-01-31' AS d FROM t").to_pandas()
    assert list(map(str, frame.dtypes)) == ["int64", "Int64", "datetime64[ms]"]
    assert frame["x"].tolist() == [pd.NA, 2**53 + 1]


@pytest.mark.parametrize("frame", [pa.table, pd.DataFrame, pl.DataFrame])
def test_columns_are_neither_copied_nor_split(db, frame):
    data = frame({"id": np.arange(100_000)})
    db.register("t", data)
    [chunk] = pa.table(db.sql("SELECT id, rank() OVER () FROM t"))["id"].chunks
    assert chunk.buffers()[1].address == pa.table(data)["id"].chunk(0).buffers()[1].address


@pytest.mark.parametrize(
    "ordered",
    [
        lambda levels: pd.DataFrame({"x": pd.Categorical(["lo", "hi"], levels, ordered=True)}),
        lambda levels: pl.DataFrame({"x": ["lo", "hi"]}).cast(pl.Enum(levels)),
    ],
)
def test_categories_with_their_own_order_are_never_silently_ordered_as_text(db, ordered):
    with pytest.raises(transom.Error, match="order of their own"):
        db.read(ordered(["lo", "hi"])).rank(order_by="x", rank=True)
    ranked = db.read(ordered(["hi", "lo"])).rank(order_by="x", rank=True)
    assert ranked.to_arrow()["rank"].to_pylist() == [2, 1]


def test_a_message_that_names_a_flag_says_how_python_spells_it(db, folder):
    with pytest.raises(transom.Error, match=r"--bad-rows drop\nIn Python"):
        db.sql("SELECT * FROM 'examples/orders.csv'")


def test_only_a_named_pandas_index_becomes_a_column(db):
    frame = pd.DataFrame({"k": [1, 2, 3, 4], "x": [1.0, np.nan, 3.0, 4.0]}).iloc[[3, 0, 1]]
    assert db.read(frame).to_arrow().to_pydict() == {"k": [4, 1, 2], "x": [4.0, 1.0, None]}
    assert list(db.read(frame.set_index("k")).to_pandas().columns) == ["x", "k"]


def test_a_table_keeps_its_rows_after_its_name_and_session_are_gone():
    db = transom.connect()
    db.register("t", pa.table({"x": np.array([1])}))
    earlier = db.sql("SELECT x FROM t")
    db.register("t", pa.table({"x": [2]}))
    assert db.table("T").to_arrow()["x"].to_pylist() == [2]
    del db
    gc.collect()
    assert earlier.to_arrow()["x"].to_pylist() == [1]


def test_replaced_data_is_released(db):
    gc.collect()
    before = pa.total_allocated_bytes()
    db.register("t", pa.table({"x": range(100_000)}))
    assert pa.table(db.sql("SELECT sum(x) OVER () FROM t")).num_rows == 100_000
    db.register("t", "-")
    assert pa.total_allocated_bytes() == before


def test_a_path_takes_options_and_is_read_again_when_it_changes(db, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("1|x\n-|y\n")
    db.register("t", path, separator="|", header=False, null=["-"], sheet=None)
    assert db.table("t").to_arrow().column(0).to_pylist() == [1, None]
    path.write_text("1.5|z\n")
    assert db.table("t").to_arrow().column(0).to_pylist() == [1.5]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda db: transom.connect(memory="lots"), "not a size"),
        (lambda db: transom.connect(threads=-1), "threads must be"),
        (lambda db: db.register("t", {"x": [1]}), "cannot make a table of a dict"),
        (lambda db: db.register("t", pd.DataFrame({"x": [1, "a"]})), "column x"),
        (lambda db: db.register("t", "absent.csv"), "absent.csv"),
        (lambda db: db.register("t", "t.csv", seperator=";"), 'did you mean "separator"'),
        (lambda db: db.register("t", pa.table(DATA), skip=1), "only files"),
        (lambda db: db.table("t"), 'no table named "t"'),
        (lambda db: db.sql("SELECT 1").write("out.docx"), "cannot tell the format"),
        (lambda db: pa.table(db.sql(f"SELECT 1 / (i - 1) {ENDLESS}")), "(?i)by zero"),
        (lambda db: db.sql(f"SELECT 1 / (i - 50000) {ENDLESS}").to_polars(), "(?i)by zero"),
        (lambda db: db.read(pa.table(DATA)).rank(order_by=["px"], rank=True), "one column"),
        (lambda db: db.read(pa.table(DATA)).rank(orderby="px", rank=True), "orderby"),
    ],
)
def test_mistakes_raise_our_error(db, mistake, message):
    with pytest.raises(transom.Error, match=message):
        mistake(db)


def test_a_late_failure_reaches_the_streams_reader_even_with_nul_in_it(db):
    db.register("t", pa.Table.from_batches([pa.record_batch({"x": [x]}) for x in ["1", "a\0b"]]))
    with pytest.raises(pa.ArrowException, match=r"a\\0b"):
        pa.table(db.sql("SELECT CAST(x AS INTEGER) FROM t"))


@pytest.mark.parametrize(
    "wait",
    [
        lambda db: db.sql(f"SELECT max(i % 7) {ENDLESS}").to_arrow(),
        lambda db: pa.table(db.sql(f"SELECT max(i % 7) {ENDLESS}")),
    ],
)
def test_ctrl_c_stops_a_query_and_other_threads_run_meanwhile(db, wait):
    # The timer's thread can send the signal only if the query has released the GIL.
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        wait(db)
    assert db.sql("SELECT 1 AS x").to_arrow().to_pydict() == {"x": [1]}


def test_threads_share_a_session(db):
    def total(n):
        db.register(f"t{n}", pa.table({"x": np.arange(n)}))
        return db.sql(f"SELECT sum(x) OVER () AS s FROM t{n}").to_arrow()["s"][0].as_py()

    sizes = range(1000, 100_000, 4000)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(total, sizes)) == [n * (n - 1) // 2 for n in sizes]


def python(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)


def test_no_other_package_is_needed(folder):
    script = """
import sys
sys.modules.update(pyarrow=None, pandas=None, polars=None, numpy=None)
import transom
print(transom.connect().sql("SELECT * FROM 'examples/golf.csv'").write("out.parquet"))
"""
    assert python(script) == "14\n"


def test_a_forked_child_is_told_to_connect_again():
    script = """
import os, transom
db = transom.connect()
if os.fork() == 0:
    try:
        db.sql("SELECT 1")
    except transom.Error as error:
        print("fork" in str(error), transom.connect().sql("SELECT 1 AS x").columns)
else:
    os.wait()
"""
    assert python(script) == "True ['x']\n"


def test_the_stubs_match_the_module(folder):
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "transom._native"], check=True)


def test_the_golf_example(db, folder):
    functions = dict.fromkeys(["row_number", "rank", "dense_rank", "cume_dist"], True)
    golf = db.read("examples/golf.csv")
    ranked = golf.rank(partition_by="play", order_by="temperature", quantiles=2, **functions)
    expected = pyarrow.csv.read_csv("examples/golf.expected.csv")
    assert ranked.to_arrow().to_pydict() == expected.to_pydict()


def test_an_operator_warns_of_the_rows_that_it_removes(db):
    with pytest.warns(UserWarning, match="1 removed for a null order key"):
        lagged = db.read(pd.DataFrame(DATA)).lag_lead(order_by="sym", columns="px", lag=1)
    assert lagged.to_arrow()["px_lag_1"].to_pylist() == [None, 2.0, 3.0]
    assert lagged.removed.to_arrow().select(["line", "row"]).to_pylist() == [
        {"line": 4, "row": ",5.0"}
    ]
