"""Window functions over files and data frames.

>>> import transom
>>> db = transom.connect()
>>> db.sql("SELECT rank() OVER (ORDER BY x) AS r FROM (VALUES (30), (10)) AS t(x)").columns
['r']
"""

from transom import builder, updateby
from transom._native import (
    Change,
    Error,
    Live,
    Outcome,
    Session,
    Table,
    Transform,
    __version__,
    connect,
)

__all__ = [
    "Change",
    "Error",
    "Live",
    "Outcome",
    "Session",
    "Table",
    "Transform",
    "__version__",
    "builder",
    "connect",
    "updateby",
]
