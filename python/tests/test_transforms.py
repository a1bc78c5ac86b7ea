"""Batch data transforms from Python, from the command, and as a page in a real browser."""

import json
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pytest
from playwright.sync_api import expect

import transom

FILE, INPUTS = "examples/order-history/transform.json", "examples/order-history/inputs"


def bdt(*arguments):
    return subprocess.run(["transom", "bdt", *arguments], capture_output=True, text=True)


def lines(text):
    return sorted(text.splitlines())


def expected(name):
    return Path(f"examples/order-history/expected/{name}.csv").read_text()


def test_inputs_may_be_data_frames(folder):
    nulls = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
    frames = {p.stem: pa.csv.read_csv(p, convert_options=nulls) for p in Path(INPUTS).iterdir()}
    outputs = transom.Transform(FILE).run(frames, "out")
    assert list(outputs) == ["OrderHistory__dlm", "SegmentSummary__dlm"]
    for name in outputs:
        assert lines(Path(f"out/{name}.csv").read_text()) == lines(expected(name))
    with pytest.raises(transom.Error, match="node LOAD_ACCOUNTS: no table named"):
        transom.Transform(FILE).run({"ssot__SalesOrder__dlm": frames["ssot__SalesOrder__dlm"]})


@pytest.mark.parametrize("has_inputs", [True, False])
def test_the_script_gives_the_same_rows(folder, has_inputs):
    script = bdt("sql", FILE, *(["--input", INPUTS] if has_inputs else [])).stdout
    tables = (
        [] if has_inputs else [f"--table={path.stem}={path}" for path in Path(INPUTS).iterdir()]
    )
    ran = subprocess.run(["transom", "sql", *tables], input=script, capture_output=True, text=True)
    assert lines(ran.stdout) == lines(
        expected("OrderHistory__dlm") + expected("SegmentSummary__dlm")
    )


def test_a_declared_type_applies_to_the_inputs_that_have_the_column(folder):
    types = ["--type", "DiscountPercent__c=decimal(5,3)", "--type", "Discont=text"]
    ran = bdt("run", FILE, "--input", INPUTS, "--node", "JOIN0", *types)
    assert ",10.000," in ran.stdout
    assert ran.stderr == 'note: no input has the column "Discont"\n'


def test_exit_statuses_tell_the_causes_apart(folder):
    Path("cycle.json").write_text('{"nodes": {"A": {"action": "filter", "sources": ["A"]}}}')
    assert bdt("lint", FILE).returncode == 0
    assert bdt("lint", FILE, "--strict").returncode == 1
    assert bdt("explain", FILE, "--node", "JOIN9").returncode == 2
    assert bdt("explain", "cycle.json").returncode == 3
    assert bdt("run", FILE, "--input", ".", "--output", "out").returncode == 1
    assert not Path("out").exists()
    lint = bdt("lint", "cycle.json", "--format", "json")
    assert (lint.returncode, json.loads(lint.stdout)["findings"][0]["check"]) == (1, "cycle")


def test_the_graph_leads_to_each_nodes_story(browser, folder):
    assert bdt("explain", FILE, "-o", "page.html").returncode == 0
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "page.html").as_uri())
    expect(page.locator("svg a")).to_have_count(13)
    expect(page.locator("svg .edge")).to_have_count(12)
    page.locator("svg a.warning").click()
    expect(page.locator(":target h2")).to_have_text("Order sequence (WINDOW_SEQUENCE)")
    expect(page.locator(":target h2")).to_be_in_viewport()
    expect(page.locator(":target")).to_contain_text("use first_value")
    page.close()
    assert requests == [(folder / "page.html").as_uri()]
