"""The operators' report, in a real browser."""

import subprocess

import pyarrow as pa
import pytest
from playwright.sync_api import expect

import transom


@pytest.fixture
def show(browser, folder):
    """Opens report.html, and checks at the end that it fetched nothing and raised nothing."""
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    address = (folder / "report.html").as_uri()

    def show():
        page.goto(address)
        return page

    yield show
    page.close()
    assert events == [address]


def cells(rows):
    return [row.split("\t") for row in rows.all_inner_texts()]


def test_the_tabs_show_the_output_and_account_for_every_row(show):
    command = "transom rank examples/orders.csv --partition-by customer --order-by day --rank"
    extras = ["--type", "amount=integer", "--notes", "First quarter", "-o", "out.csv"]
    subprocess.run([*command.split(), *extras, "--report", "report.html"], check=True)
    page = show()
    expect(page.locator("#summary")).to_be_hidden()
    assert cells(page.locator("#output tbody tr"))[2] == ["2025-01-20", "north", "45", "2"]
    panels = page.get_by_role("img").all()
    assert [panel.locator("circle").count() for panel in panels] == [5, 4]

    page.locator("label", has_text="Summary").click()
    expect(page.locator("#output")).to_be_hidden()
    expect(page.get_by_text("First quarter")).to_be_visible()
    facts = dict(cells(page.locator(".facts tr")))
    counts = ["Rows read", "Dirty rows removed", "Rows removed for nulls", "Rows written"]
    assert [facts[name] for name in counts] == ["12", "2", "1", "9"]
    assert (facts["Calculate Rank"], facts["Output Table"]) == ("Yes", "out.csv")
    assert [row[1] for row in cells(page.locator("#summary .rows tbody tr"))] == ["5", "7", "9"]

    page.keyboard.press("ArrowLeft")
    expect(page.locator("#output")).to_be_visible()


def test_text_stays_text(show):
    odd = "\"'></svg></title><b id=odd>x</b>"
    table = transom.connect().read(pa.table({odd: [odd], "n": [1]}))
    table.rank(partition_by=odd, order_by="n", rank=True, notes=odd).write_report("report.html")
    page = show()
    assert page.locator("#odd").count() == 0
    assert cells(page.locator("#output tr")) == [[odd, "n", "rank"], [odd, "1", "1"]]


def test_a_large_result_says_how_much_of_it_is_shown(show):
    rows = transom.connect().sql("SELECT i % 20 AS g, i FROM generate_series(1, 30000) AS t(i)")
    rows.lag_lead(partition_by="g", order_by="i", columns="i", lag=1).write_report("report.html")
    page = show()
    expect(page.get_by_text("The first 1,000 of 30,000 rows")).to_be_visible()
    expect(page.get_by_text("The 12 largest of 20 partitions")).to_be_visible()
    assert page.locator("#output tbody tr").count() == 1000
    assert 12 * 100 < page.locator("circle").count() <= 12 * 201


def test_a_result_without_order_is_drawn_as_bars(show):
    table = transom.connect().read(pa.table({"g": ["a", "a", "b"], "x": [10, 20, -10]}))
    table.aggregate(partition_by="g", columns="x", functions="sum").write_report("report.html")
    gain, loss = (bar.bounding_box() for bar in show().locator("rect").all())
    assert gain["width"] == pytest.approx(3 * loss["width"], abs=1)
    assert gain["x"] == pytest.approx(loss["x"] + loss["width"], abs=1)


@pytest.mark.parametrize("keys", [[], ["b", "a"]])
def test_text_keys_and_empty_tables_have_a_report(show, keys):
    table = transom.connect().read(pa.table({"k": pa.array(keys, pa.string())}))
    table.rank(order_by="k", rank=True).write_report("report.html")
    assert show().locator("circle").count() == len(keys)
