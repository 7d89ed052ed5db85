"""The report's figures, against the tables that they describe."""

import base64
import re
from datetime import datetime
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from nightrec.flows.flow import nightly
from nightrec.flows.report import charts, words
from nightrec.flows.report.markdown import table
from nightrec.flows.report.outcomes import describe_experiment
from nightrec.pipeline.db.outcomes import ExperimentResult
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.evaluation.metrics import METRICS
from nightrec.pipeline.models.registry import BLEND, MODELS
from tests.flows.support import HOSTILE, QUICK, Shop


def rendered(markdown):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    return ElementTree.fromstring(f"<page>{html.replace('<wbr>', '')}</page>")


def words_in_chart(markdown, title):
    [data] = re.findall(rf"!\[{title}[^]]*\]\(data:image/svg\+xml;base64,(.*?)\)", markdown)
    return list(ElementTree.fromstring(base64.b64decode(data)).itertext())


def report_of(api, shop, run_id):
    wanted = {"flow_run_id": {"any_": [shop.prefect_run(run_id)]}, "type": {"any_": ["markdown"]}}
    [report] = api.post("/artifacts/filter", json={"artifacts": wanted}).json()
    return report["data"]


@given(st.lists(st.sampled_from([*"<>[]()|*_`~#&;!\\:@-\n é", "img", "www.", "://", "&lt;", "<!--"])))
def test_any_text_in_a_table_stays_that_text(pieces):
    text = "".join(pieces)
    [cell] = rendered(table(["Item"], [[text]])).iter("td")
    assert (cell.text or "", list(cell)) == (" ".join(text.split()), [])


def test_charts_keep_labels_as_text_and_cope_with_zeros():
    assert words_in_chart(charts.bars("B", {HOSTILE: 0.0}, "{:.1f} s"), "B") == ["B", HOSTILE, "0.0 s"]
    assert HOSTILE in words_in_chart(charts.lines("L", {HOSTILE: {datetime(2024, 3, 1): 0.0}}, "{}"), "L")


def test_the_charts_colours_stand_out_from_their_paper():
    def light(colour):
        parts = (int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5))
        weights = zip((0.2126, 0.7152, 0.0722), parts, strict=True)
        return 0.05 + sum(weight * ((part + 0.055) / 1.055) ** 2.4 for weight, part in weights)

    # WCAG's ratios for text, and for shapes.
    assert light(charts.PAPER) / light(charts.INK) > 4.5
    assert light(charts.PAPER) / max(map(light, (charts.MUTED, *charts.COLOURS))) > 3


def test_every_model_and_metric_has_plain_words():
    assert set(words.MODELS) <= {BLEND, *MODELS}
    assert set(words.METRICS) == set(METRICS)


@pytest.mark.parametrize(
    ("figures", "verdict"),
    [
        ((0.12, 0.03, 0.21, 0), "cause 12.0% more goal events per user .* between \\+3.0% and \\+21.0%"),
        ((-0.2, -0.3, -0.05, 9), "cause 20.0% fewer"),
        ((0.01, -0.04, 0.05, 0), "no clear difference"),
        ((0.05, -0.1, 0.2, 11.2), "too early .* about 12 more days"),
        ((None, None, None, None), "too early .* needs more users, or .* control_share = 0.5"),
    ],
)
def test_an_experiment_is_called_only_when_its_interval_leaves_out_zero(figures, verdict):
    time = datetime(2024, 3, 1)
    result = ExperimentResult("launch", "popular", 0.1, time, time, 900, 100, 1800, 150, *figures)
    said, arms = describe_experiment(result)
    assert re.search(verdict, said)
    assert (
        "900 users with the usual lists had 2 goal events each, and 100 users with the control had 1.5"
        in arms
    )


@pytest.mark.usefixtures("prefect_server")
def test_the_report_agrees_with_the_tables(database_url, tmp_path, api):
    shop = Shop(tmp_path, database_url, '[recommendations]\nmodel = "item_knn"\ntop_k = 20', titles=True)

    def night():
        return report_of(api, shop, nightly(str(shop.config))), shop.execute(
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
    _, *by_model = words_in_chart(second, "Prediction score by model")
    assert dict(zip(by_model[::2], by_model[1::2], strict=True)) == {
        words.model(model): f"{value:.3f}" for model, value in ndcg.items()
    }
    assert "Best-sellers" in words_in_chart(second, "Prediction score by night")
    times = f"{ndcg['item_knn'] / ndcg['popular']:.1f} times".replace("1.0 times", "about")
    assert re.fullmatch(
        f"Tonight's lists predict (only )?{times} as well as best-sellers", rendered(second)[0].text
    )
    assert all(
        each in text for each in ("no outcomes without times", "The list of a user who", "Alternatives")
    )
    assert "forced" not in text


@pytest.mark.usefixtures("prefect_server")
def test_the_report_of_a_forced_run_with_an_experiment_and_of_a_failed_one(tmp_path, api):
    shop = Shop(tmp_path, settings=f'{QUICK}\nexperiment.name = "launch"\nshelves.sale.top_k = 2')
    with pytest.raises(NightrecError) as failure:
        nightly(str(shop.config))
    text = "".join(rendered(report_of(api, shop, 1)).itertext())
    assert "failed, and published nothing" in text
    assert str(failure.value) in text

    shop.execute(
        "UPDATE nightrec_ratings SET rated_at = datetime("
        "'2024-01-01', (substr(item_id, 2) * 40 + substr(user_id, 10)) || ' minutes')"
    )
    for day in (2, 3, 4):
        shop.execute(
            "INSERT INTO nightrec_events (user_id, item_id, occurred_at) SELECT user_id, item_id, "
            f"'2024-01-0{day} 00:00:00' FROM nightrec_recommendations WHERE rank = 1"
        )
        run_id = nightly(str(shop.config), force=True)
    report = report_of(api, shop, run_id)
    text = "".join(rendered(report).itertext())
    for expected in (
        "evaluation is off",
        "This run was forced",
        "From 1 Jan 2024 to 4 Jan 2024, 100.0% of the active users took an item from their list",
        "prediction, not cause",
        "too early to tell",
        "The shelf “sale” of a user who chose",
    ):
        assert expected in text
    assert {"3 Jan 2024", "4 Jan 2024"} <= set(words_in_chart(report, "Active users who took a listed item"))
