"""What the database tests share."""

import re

from reference import rows_of

BY_RULE = " CONTEXT('costoptimized' = 'off')"


def explained(db, query):
    return dict(rows_of(db.sql(f"EXPLAIN {query}")))["physical_plan"]


def places(db, query):
    """Each database that the plan asks, with the steps that run there."""
    found = re.findall(r"place=(\w+), runs=\[(.*?)\]", explained(db, query))
    return [(place, steps.split(", ")) for place, steps in found]


def runs_window(db, query):
    return any("window" in steps for _, steps in places(db, query))


def create(server, name, columns, rows):
    server.run(f"DROP TABLE IF EXISTS {name}")
    server.run(f"CREATE TABLE {name} ({columns})")
    server.run(f"INSERT INTO {name}", rows)
