"""The docs' SQL runs, their settings are the code's, and their links lead somewhere."""

import re
import tomllib
from functools import reduce
from pathlib import Path

import pytest

from nightrec.flows.cli.init import TEMPLATE
from nightrec.pipeline.db import schema
from nightrec.pipeline.db.loading import store
from nightrec.pipeline.sample_shop import sample_shop
from nightrec.pipeline.settings import Settings, setting_names

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_sql_gives_rows_for_the_demo_shop(site):
    store(site.database, sample_shop())
    site.run()
    queries = blocks(ROOT / "README.md", "sql") + blocks(ROOT / "docs/tables.md", "sql")
    assert len(queries) >= 5
    for query in queries:
        assert site.sql(query), query


def test_the_tables_page_has_every_column():
    documented = dict(
        re.findall(r"^\| `(nightrec_\w+)` \| `(.*?)`", (ROOT / "docs/tables.md").read_text(), re.M)
    )
    tables = [t for t in schema.metadata.tables.values() if not t.name.startswith("nightrec_run_")]
    assert {name: set(columns.split(", ")) for name, columns in documented.items()} == {
        table.name: set(table.c.keys()) for table in [*tables, *(output.view for output in schema.OUTPUTS)]
    }


def test_the_settings_page_has_every_setting_and_its_default():
    documented = dict(
        re.findall(r"^\| `([\w.]+)` \| (?:`(.*?)` )?\|", (ROOT / "docs/settings.md").read_text(), re.M)
    )
    assert sorted(documented) == sorted(setting_names())
    for name, default in documented.items():
        if default:
            assert Settings(**tomllib.loads(f"{name} = {default}")).model_dump() == Settings().model_dump(), (
                name
            )
        else:
            assert reduce(getattr, name.split("."), Settings()) is None, name


def test_the_template_shows_real_settings_and_defaults():
    written = tomllib.loads(re.sub(r"^# (\w+ = )", r"\1", TEMPLATE.read_text(), flags=re.M))
    examples = {"sources", "database_schema"}
    assert Settings(**written).model_dump(exclude=examples) == Settings().model_dump(exclude=examples)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_settings_examples(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    for example in blocks(page, "toml"):
        assert Settings(**tomllib.loads(example)).model_fields_set


def test_the_queries_for_pages_serve_a_customer_and_a_visitor(site):
    page = ROOT / "docs/pages.md"
    store(site.database, sample_shop())
    site.run(**tomllib.loads(blocks(page, "toml")[0]))
    home, product, cart = blocks(page, "sql")
    for user, shelves in (("coffee-fan-1", {"again", "sale"}), ("a stranger", {"sale"})):
        found = {row[0] for row in site.sql(home, user=user)}
        assert found >= {"for_you", "departments:coffee", *shelves}
    assert {row[0] for row in site.sql(product, item="P002")} == {"bought_together", "alternative"}
    assert (
        len({item for item, _ in site.sql(cart, last="P002", second="P005", third="")} - {"P002", "P005"})
        == 10
    )
