"""A user's set-up in a few calls: fill the input tables, run a night, query the outputs."""

import json
import math

import pyarrow as pa
from sqlalchemy import insert, text

from nightrec.flows.nightly import night
from nightrec.pipeline.dataset.build import build_dataset
from nightrec.pipeline.db import schema
from nightrec.pipeline.db.database import Database, parse_url
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.inputs import COLUMNS, Inputs, column_type
from nightrec.pipeline.night.run import open_run
from nightrec.pipeline.settings import Settings, load_settings

TEXTBOOK = {"min_overlap": 1, "shrinkage": 0, "neighbors": "all"}


def triples(ratings):
    """From "a: x5 y3, b: x" (a rated x 5 and y 3; b bought x), or from {user: {item: rating}}."""
    if isinstance(ratings, str):
        histories = (part.split(":") for part in ratings.split(","))
        return [
            (user.strip(), word[0], float(word[1:]) if word[1:] else None)
            for user, words in histories
            for word in words.split()
        ]
    if isinstance(ratings, dict):
        return [(user, item, value) for user, own in ratings.items() for item, value in own.items()]
    return list(ratings)


def arrow(name, rows):
    columns = COLUMNS[name]
    padded = [(*row, *[None] * len(columns)) for row in rows]
    return pa.table({c: pa.array([row[n] for row in padded], column_type(c)) for n, c in enumerate(columns)})


def inputs_of(ratings=(), features=(), items=None, exclusions=(), events=()):
    return Inputs(
        ratings=arrow("ratings", triples(ratings)),
        items=items and arrow("items", items),
        item_features=arrow("item_features", features),
        exclusions=arrow("exclusions", exclusions),
        events=arrow("events", events),
    )


def dataset(ratings=(), features=(), items=None, exclusions=(), liked_from="auto", **others):
    """(Dataset, Names, Findings), with no database."""
    return build_dataset(
        inputs_of(ratings, features, items, exclusions, **others),
        Settings(ratings={"liked_from": liked_from}),
    )


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value)


class Site:
    def __init__(self, url, folder, database_schema=None):
        self.url, self.config = url, folder / "nightrec.toml"
        self.database = Database(parse_url(self.configure().database_url, folder), database_schema)
        upgrade(self.database)

    def configure(self, **sections):
        written = {"database_url": self.url, **sections}
        self.config.write_text("".join(f"{name} = {_toml(value)}\n" for name, value in written.items()))
        return load_settings(self.config)

    def fill(self, ratings=None, **others):
        """Replace the rows of the input tables that are named."""
        tables = others if ratings is None else {"ratings": triples(ratings), **others}
        with self.database.writing() as connection:
            for name, rows in tables.items():
                table = getattr(schema, name)
                connection.execute(table.delete())
                if rows:
                    connection.execute(
                        insert(table), [dict(zip(table.c.keys(), row, strict=False)) for row in rows]
                    )
        return self

    def run(self, force=False, **sections):
        """The night without Prefect, which is several times quicker."""
        with open_run(self.configure(**sections)) as run:
            published = night(run, force)
        assert not published.warnings
        return published

    def sql(self, *statements, **parameters):
        with self.database.writing() as connection:
            for statement in statements:
                result = connection.execute(text(statement), parameters)
            return [tuple(row) for row in result] if result.returns_rows else None

    def listed(self, user, model=None):
        table, where = ("model_recommendations", "AND model = :model") if model else ("recommendations", "")
        query = f"SELECT item_id FROM nightrec_{table} WHERE user_id = :user {where} ORDER BY rank"
        return [item for (item,) in self.sql(query, user=user, model=model)]

    def similar(self, kind, own, measure):
        """{other: similarity}, best first."""
        query = (
            f"SELECT other_{kind}_id, similarity FROM nightrec_similar_{kind}s "
            f"WHERE {kind}_id = :own AND measure = :measure ORDER BY rank"
        )
        return dict(self.sql(query, own=own, measure=measure))

    def outputs(self):
        """Every published row, with scores to nine places."""
        return {
            output.name: sorted(
                tuple(round(cell, 9) if isinstance(cell, float) else cell or "" for cell in row)
                for row in self.sql(f"SELECT * FROM {output.view.name}")
            )
            for output in schema.OUTPUTS
        }

    def all_scores_are_finite(self):
        return all(
            math.isfinite(s) for o in schema.OUTPUTS for (s,) in self.sql(f"SELECT score FROM {o.view.name}")
        )


def random_ratings(random, users, items, each):
    return [
        (f"u{user}", f"i{item}", float(random.randint(1, 5)))
        for user in range(users)
        for item in random.sample(range(items), each)
    ]
