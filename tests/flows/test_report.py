"""The report's figures, against the tables that they describe."""

import base64
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from nightrec.flows.flow import nightly
from nightrec.flows.report import charts
from nightrec.flows.report.markdown import table
from tests.flows.support import HOSTILE, Shop


def rendered(markdown):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    return ElementTree.fromstring(f"<page>{html.replace('<wbr>', '')}</page>")


def words_in_chart(markdown, title):
    [data] = re.findall(rf"!\[{title}\]\(data:image/svg\+xml;base64,(.*?)\)", markdown)
    return list(ElementTree.fromstring(base64.b64decode(data)).itertext())


@given(st.lists(st.sampled_from([*"<>[]()|*_`~#&;!\\:@-\n é", "img", "www.", "://", "&lt;", "<!--"])))
def test_any_text_in_a_table_stays_that_text(pieces):
    text = "".join(pieces)
    [cell] = rendered(table(["Item"], [[text]])).iter("td")
    assert (cell.text or "", list(cell)) == (" ".join(text.split()), [])


def test_charts_keep_labels_as_text_and_cope_with_zeros():
    assert words_in_chart(charts.bars("B", {HOSTILE: 0.0}, "{:.1f} s"), "B") == [HOSTILE, "0.0 s"]
    assert HOSTILE in words_in_chart(charts.lines("L", {HOSTILE: {1: 0.0}}), "L")


@pytest.mark.usefixtures("prefect_server")
def test_the_report_agrees_with_the_tables(database_url, tmp_path, api):
    shop = Shop(tmp_path, database_url, '[recommendations]\nmodel = "item_knn"\ntop_k = 20')

    def night():
        flow_run = {"flow_run_id": {"any_": [shop.prefect_run(nightly(str(shop.config)))]}}
        [report] = api.post(
            "/artifacts/filter", json={"artifacts": flow_run | {"type": {"any_": ["markdown"]}}}
        ).json()
        return report["data"], shop.execute(
            "SELECT user_id, item_id, rank, model FROM nightrec_recommendations"
        )

    first, before = night()
    shop.execute("UPDATE nightrec_items SET available = false WHERE item_id IN ('p1', 'p2', 'p3')")
    second, after = night()

    assert "no earlier lists" in first
    text = "".join(rendered(second).itertext())
    new = {row[:2] for row in after} - {row[:2] for row in before}
    same_first = {row[:2] for row in after if row[2] == 1} & {row[:2] for row in before if row[2] == 1}
    full = sum(rank == 20 for _, _, rank, _ in after)
    assert 0 < full < 40
    assert f"{full} of 40 users have a full list of 20; 0 have none." in text
    assert f"{len({row[1] for row in after})} of 27 available items" in text
    assert f"{sum(row[3] != 'popular' for row in after) / len(after):.1%} of the places" in text
    assert (
        f"{len(new) / len(after):.0%} of the listed items are new and {len(same_first) / 40:.0%} of" in text
    )
    assert "Skipped unavailable items: 3." in text
    assert f"nightrec_recommendations\n{len(after)}" in text
    assert HOSTILE in text
    assert "customer-" not in text
    assert "write lists" in words_in_chart(second, "Seconds per stage")
    ndcg = dict(
        shop.execute("SELECT model, value FROM nightrec_metrics WHERE run_id = 2 AND metric = 'ndcg'")
    )
    by_model = words_in_chart(second, "Quality by model")
    assert dict(zip(by_model[::2], by_model[1::2], strict=True)) == {m: f"{v:.3f}" for m, v in ndcg.items()}
    assert {"popular", "run 1", "run 2"} <= set(words_in_chart(second, "Quality by night"))
