"""docs/own-database.md, followed step by step against a shop that has its own Alembic history."""

import re
import uuid
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, NullPool, create_engine, make_url, text

from nightrec.flows.cli.run import run_night
from tests.cli.test_results import nightrec

GUIDE = (Path(__file__).parents[2] / "docs" / "own-database.md").read_text()

SHOP_ROWS = """
INSERT INTO products SELECT n, 'Product ' || n, 'Made of ' || md5((n % 9)::text), 'Brand ' || n % 7,
    ARRAY['tag ' || n % 3], n <> 1
FROM generate_series(1, 500) AS n;
-- Every seventh order is a guest's. Product 61 is only ever bought with 60, and 62 only in cancelled orders.
INSERT INTO orders SELECT n, CASE WHEN n % 7 > 0 THEN 1 + n % 300 END, now() - n * interval '1 hour',
    CASE WHEN n % 50 = 0 THEN 'cancelled' ELSE 'paid' END
FROM generate_series(1, 900) AS n;
INSERT INTO order_lines SELECT o, p, 1 + p % 2 FROM generate_series(1, 900) AS o, generate_series(1, 60) AS p
WHERE get_byte(decode(md5(o || ' ' || p), 'hex'), 0) < 16;
INSERT INTO order_lines SELECT order_id, 61, 1 FROM order_lines WHERE product_id = 60;
INSERT INTO order_lines SELECT id, 62, 1 FROM orders WHERE status = 'cancelled';
INSERT INTO reviews SELECT customer_id, product_id, 1 + (id + product_id) % 5, placed_at
FROM orders JOIN order_lines ON order_id = id WHERE id % 10 = 1 AND customer_id IS NOT NULL;
INSERT INTO hidden_products VALUES (42, 2);
CREATE TABLE alembic_version (version_num varchar(32) PRIMARY KEY);
INSERT INTO alembic_version VALUES ('shop_0007');
ANALYZE;
"""


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


@pytest.fixture
def admin(postgres_url):
    engine = create_engine(postgres_url, poolclass=NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        yield connection


@pytest.fixture
def roles(admin):
    """Roles belong to the whole server, so the guide's two get names of their own."""
    ours, app = (f"{name}_{uuid.uuid4().hex[:8]}" for name in ("nightrec", "shop_app"))
    admin.execute(text(f"CREATE ROLE {app}"))
    yield ours, app
    admin.execute(text(f"RESET ROLE; DROP OWNED BY {ours}, {app} CASCADE; DROP ROLE {ours}, {app}"))


def test_the_guide_leads_to_lists_that_the_application_can_serve(
    prefect_server, postgres_url, admin, roles, tmp_path
):
    ours, app = roles
    tables, role, grants, serving, together = (
        re.sub(r"\bnightrec\b", ours, sql).replace("shop_app", app) for sql in blocks("sql")
    )
    admin.execute(text(f"{tables} {SHOP_ROWS} GRANT ALL ON ALL TABLES IN SCHEMA public TO {app}"))
    shop_tables = MetaData()
    shop_tables.reflect(admin)
    admin.execute(text(role))
    url = make_url(postgres_url).set(username=ours, password="choose-a-password")
    config = tmp_path / "nightrec.toml"
    orders_only, extras = blocks("toml")
    config.write_text(re.sub(r"postgresql://[^\"]*", url.render_as_string(False), orders_only))

    run_night(config)
    assert "Product " in nightrec("show", "42", "-c", config).stdout
    admin.execute(text(grants))
    config.write_text(config.read_text() + extras.removeprefix("[sources]"))
    run_night(config)  # the grants must survive it

    assert proposed_changes(admin, shop_tables, None)
    namespace = {}
    exec(blocks("python")[0], namespace)
    assert proposed_changes(admin, shop_tables, namespace["include_name"]) == []
    assert admin.scalar(text("SELECT version_num FROM alembic_version")) == "shop_0007"

    admin.execute(text(f"SET ROLE {app}"))

    def served(customer):
        return admin.scalars(text(serving), {"customer": customer}).all()

    def listed(view, condition="true"):
        query = f"SELECT item_id::bigint FROM recs.nightrec_{view} WHERE {condition} ORDER BY rank LIMIT 10"
        return admin.scalars(text(query)).all()

    night = listed("recommendations", "user_id = '42'")
    assert served(42) == night
    assert len(night) == 10
    assert not {1, 2, 62} & set(night)
    assert served(999_999) == listed("popular_items")
    assert admin.scalar(text(together), {"product": 60}) == 61

    admin.execute(text(f"UPDATE products SET in_stock = false WHERE id = {night[0]}"))
    admin.execute(text(f"INSERT INTO hidden_products VALUES (42, {night[1]})"))
    admin.execute(text("INSERT INTO orders VALUES (1000, 42, now(), 'paid')"))
    admin.execute(text(f"INSERT INTO order_lines VALUES (1000, {night[2]}, 1)"))
    by_day = served(42)
    assert by_day[:7] == night[3:]
    assert len(set(by_day) - set(night)) == 3

    # Tables this small are quicker to read whole, so the planner needs a push to show what it can do.
    admin.execute(text("SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off"))
    plan = "\n".join(admin.scalars(text(f"EXPLAIN {serving}"), {"customer": 42}))
    assert "Seq Scan" not in plan
    assert re.search(r"Index Cond: .*user_id = '42'", plan)
    assert re.search(r"products_pkey.*\n.*Index Cond: \(id = ", plan)


def proposed_changes(connection, shop_tables, include_name):
    options = {"include_schemas": True, "include_name": include_name}
    known = MetaData()
    for table in shop_tables.tables.values():
        if table.name != "alembic_version":
            table.to_metadata(known)
    return compare_metadata(MigrationContext.configure(connection, opts=options), known)
