"""Time `transom bdt`: explaining 500 nodes, and a large run beside the same job written as SQL.

Times are those of whole processes. The two results are checked against each other.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import duckdb

Node = dict[str, Any]

ORDERS = """
    SELECT i AS Id, 'A' || hash(i) % 100000 AS Account,
           DATE '2024-01-01' + (hash(i, 1) % 700)::INT AS Day,
           (hash(i, 2) % 1000000)::BIGINT / 100 AS Amount, (hash(i, 3) % 30)::BIGINT AS Discount
    FROM range({rows}) AS t(i)
"""
SQL = """
    SELECT *, row_number() OVER w::DECIMAL(18, 0) AS Seq, sum(Net) OVER w::DECIMAL(18, 2) AS Running
    FROM (SELECT *, (Amount * (1 - Discount / 100.0))::DECIMAL(18, 2) AS Net
          FROM '{path}' WHERE Amount > 10)
    WINDOW w AS (PARTITION BY Account ORDER BY Day, Id)
"""


def node(action: str, source: str | None, **parameters: object) -> Node:
    return {"action": action, "sources": [source] if source else [], "parameters": parameters}


def number(name: str, formula: str, scale: int = 2) -> Node:
    declared = {"type": "NUMBER", "precision": 18, "scale": scale}
    return {"name": name, "formulaExpression": formula, **declared}


def window(source: str, *fields: Node) -> Node:
    order = [{"fieldName": "Day"}, {"fieldName": "Id"}]
    return node("computeRelative", source, partitionBy=["Account"], orderBy=order, fields=fields)


LOAD = node(
    "load", None, dataset={"name": "Orders"}, fields=["Id", "Account", "Day", "Amount", "Discount"]
)


def job() -> dict[str, Node]:
    large = {"field": "Amount", "operator": "GREATER_THAN", "operands": ["10"], "type": "NUMBER"}
    return {
        "LOAD": LOAD,
        "LARGE": node("filter", "LOAD", filterExpressions=[large]),
        "NET": node("formula", "LARGE", fields=[number("Net", "Amount * (1 - Discount / 100)")]),
        "WINDOW": window("NET", number("Seq", "row_number()", 0), number("Running", "sum(Net)")),
        "SAVE": node("save", "WINDOW", dataset={"name": "transform"}),
    }


def chain(length: int) -> dict[str, Node]:
    """Every node adds a field, so that the last is about as wide as the chain is long."""
    nodes = {"N0": LOAD}
    for step in range(1, length - 1):
        source, field = f"N{step - 1}", f"F{step - 1}" if step > 1 else "Amount"
        if step % 5:
            formula = number(f"F{step}", f"coalesce({field}, 0) + Discount")
            nodes[f"N{step}"] = node("formula", source, fields=[formula])
        else:
            nodes[f"N{step}"] = window(source, number(f"F{step}", f"lag({field})"))
    return {**nodes, "SAVE": node("save", f"N{length - 2}", dataset={"name": "chain"})}


def seconds(commands: list[list[str]], repeats: int) -> list[float]:
    """The median time of each command. They take turns, so that a busy spell slows them alike."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(repeats):
        for command, own in zip(commands, times, strict=True):
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transom", default="transom", help="the command to time")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    transom, repeats = arguments.transom, arguments.repeats

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "chain.json").write_text(json.dumps({"nodes": chain(500)}))
        for form in ("text", "json", "html"):
            explain = [transom, "bdt", "explain", f"{folder}/chain.json", "--format", form]
            print(f"explain 500 nodes as {form}: {seconds([explain], repeats)[0]:.3f} s")

        (folder / "job.json").write_text(json.dumps({"nodes": job()}))
        for form in ("parquet", "csv"):
            (folder / form).mkdir()
            orders = folder / form / f"Orders.{form}"
            duckdb.sql(f"COPY ({ORDERS.format(rows=arguments.rows)}) TO '{orders}'")
            run = [transom, "bdt", "run", f"{folder}/job.json", "--format", form]
            run += ["--input", str(orders.parent), "--output", name]
            sql = [transom, "sql", SQL.format(path=orders), "-o", f"{folder}/sql.{form}"]
            as_transform, as_sql = seconds([run, sql], repeats)
            ours, theirs = f"FROM '{folder}/transform.{form}'", f"FROM '{folder}/sql.{form}'"
            differences = f"({ours} EXCEPT ALL {theirs}) UNION ALL ({theirs} EXCEPT ALL {ours})"
            assert not duckdb.sql(differences).limit(1).fetchall(), "the results differ"
            print(
                f"{arguments.rows:,} rows of {form}: transform {as_transform:.2f} s, "
                f"SQL {as_sql:.2f} s, ratio {as_transform / as_sql:.2f}"
            )


if __name__ == "__main__":
    main()
