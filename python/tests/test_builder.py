"""The builder, on a table of costs."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

import transom
from transom.builder import (
    asc_nulls_last,
    col,
    count_all,
    current_row,
    desc_nulls_last,
    following,
    joined,
    lit,
    preceding,
    unbounded,
    window,
)

CATEGORY = window().all_rows().partition_by(["category"])
SORTED = CATEGORY.sort_by([asc_nulls_last("cost"), asc_nulls_last(col("sku"))])
BY_COST = CATEGORY.sort_by([asc_nulls_last("cost")])


@pytest.fixture
def db():
    return transom.connect()


@pytest.fixture
def costs(db):
    columns = {
        "sku": [f"S{number}" for number in range(1, 10)],
        "category": [*"AAAAAABB", None],
        "cost": [4, 2, 7, 7, 10, None, 5, None, 3],
    }
    return db.read(pa.table(columns))


def values(table, expression):
    return [row["w"] for row in table.select([expression.alias("w")]).stream()]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (CATEGORY.avg("cost"), [6] * 6 + [5, 5, 3]),
        (CATEGORY.filter(col("cost") < 5).count_all(), [2] * 6 + [0, 0, 1]),
        (BY_COST.rank(), [2, 1, 3, 3, 5, 6, 1, 2, 1]),
        (SORTED.sum("cost"), [30] * 6 + [5, 5, 3]),
        (SORTED.last_value("sku"), ["S6"] * 6 + ["S8", "S8", "S9"]),
        (SORTED.lag("cost", 1, -1), [2, -1, 4, 7, 7, 10, -1, 5, -1]),
        (SORTED.lead("sku", 4, "none"), ["S6", "S5", *["none"] * 7]),
        (SORTED.rows(unbounded(), current_row()).ntile(4), [1, 1, 2, 2, 3, 4, 1, 2, 1]),
        (
            SORTED.rows(preceding(1), current_row()).min_count(2).sum("cost"),
            [6, None, 11, 14, 17] + [None] * 4,
        ),
        (
            BY_COST.range(preceding(3), current_row()).count_non_null("cost"),
            [2, 1, 3, 3, 3, 0, 1, 0, 1],
        ),
        (
            BY_COST.range(preceding(3), following(3), "neither").count_all(),
            [2, 2, 2, 2, 1, 0, 1, 0, 1],
        ),
        (
            BY_COST.range(preceding(3), current_row(), "left").count_all(),
            [1, 0, 1, 1, 2, 0, 0, 0, 0],
        ),
        (
            BY_COST.groups(following(1), following(1)).max("sku"),
            ["S4", "S1", "S5", "S5", "S6", None, "S8", None, None],
        ),
        (CATEGORY.distinct().count_non_null("cost"), [4] * 6 + [1, 1, 1]),
        (SORTED.ignore_nulls().last_value("cost"), [10] * 6 + [5, 5, 3]),
        (
            1 - col("cost") / CATEGORY.call("max", col("cost")),
            [0.6, 0.8, 0.3, 0.3, 0, None, 0, None, 0],
        ),
    ],
)
def test_windows(costs, expression, expected):
    assert values(costs, expression) == pytest.approx(expected)


def test_a_later_filter_changes_no_value_and_an_earlier_one_does(costs):
    ranked = costs.add_columns([BY_COST.rank().alias("costRank")])
    assert values(ranked.filter(col("costRank") <= 3), col("sku")) == [
        "S1",
        "S2",
        "S3",
        "S4",
        "S7",
        "S8",
        "S9",
    ]
    assert values(ranked.filter(col("cost") > 5), col("costRank")) == [3, 3, 5]
    assert values(costs.filter(col("cost") > 5), BY_COST.rank()) == [1, 1, 3]


def test_stages_chain(db, costs):
    names = db.read(pa.table({"category": ["A"], "name": ["Apples"]}))
    totals = costs.aggregate_by("category", [col("cost").sum().alias("total"), count_all()])
    named = totals.left_outer_join(names, [joined("name")], col("category") == joined("category"))
    best = named.sort_by([desc_nulls_last("total")]).filter(col("total") > 0).take(2)
    assert list(best.add_columns((col("total") * 2).alias("total")).stream()) == [
        {"category": "A", "total": 60, "count": 6, "name": "Apples"},
        {"category": "B", "total": 10, "count": 2, "name": None},
    ]
    assert (
        costs.inner_join(names, [], col("category") == joined("category")).to_arrow().num_rows == 6
    )


@pytest.mark.parametrize(
    "value",
    [
        -3,
        1e300,
        "it's \"\\ --",
        True,
        date(2025, 3, 1),
        datetime(2025, 3, 1, 9, 0, 0, 5),
        datetime(2025, 3, 1, tzinfo=UTC),
        Decimal("-1.50"),
        [1, 2],
    ],
)
def test_constants_stay_what_they_are(costs, value):
    assert values(costs.take(1), lit(value)) == [value]


def test_a_range_of_time(db):
    ticks = db.read(pa.table({'a "time"': [datetime(2025, 1, 1, hour) for hour in (1, 2, 4)]}))
    hours = window().sort_by('a "time"')
    for closed, expected in [("both", [1, 2, 2]), ("right", [1, 2, 1])]:
        last = hours.range(preceding(timedelta(hours=2)), current_row(), closed)
        assert values(ticks, last.count_all()) == expected


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda _: BY_COST.filter(col("cost") < 5).rank(), "only to aggregates, and rank"),
        (lambda _: 1 < col("cost") < 5, "combine conditions"),
        (lambda _: col("cost").cast("int) FROM x --"), "not the name of a type"),
        (lambda costs: costs.filter(BY_COST.rank() < 2), "(?i)window"),
        (lambda costs: costs.select(CATEGORY.sum(BY_COST.rank())), "nested"),
        (lambda costs: costs.select("cots"), 'did you mean "cost"'),
    ],
)
def test_mistakes(costs, mistake, message):
    with pytest.raises(transom.Error, match=message):
        mistake(costs)


def test_a_notebook_shows_a_table_whose_text_stays_text(db):
    page = db.read(pa.table({"<b>": ["<i>"] * 30}))._repr_html_()
    assert page.count("&lt;i&gt;") == 20
    assert "<b>" not in page
    assert "The first 20 rows" in page
