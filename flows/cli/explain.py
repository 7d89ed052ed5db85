"""`nightrec explain`."""

import json
from itertools import groupby, islice
from typing import Annotated, Any

import typer

from nightrec.flows.cli.terminal import ConfigOption, Format, FormatOption, configured, print_rows, say
from nightrec.pipeline.errors import NightrecError

_RELATED_PER_MEASURE = 5
_FACTORS = 12


def explain(
    user: Annotated[str, typer.Argument(help="The user's id.")],
    item: Annotated[str, typer.Argument(help="The item's id.")],
    output: FormatOption = Format.TABLE,
    config: ConfigOption = None,
) -> None:
    """Say why an item is on a user's list, or why it is not."""
    from nightrec.pipeline.compute.blocks import Compute
    from nightrec.pipeline.db import results
    from nightrec.pipeline.night.explanation import Explanation
    from nightrec.pipeline.night.site import read_site

    if output is Format.CSV:
        raise NightrecError("An explanation has several parts, which CSV cannot hold. Use --format json.")
    settings, database = configured(config)
    results.published_settings(database)
    today = Explanation(read_site(settings, Compute.of(settings)), user, item)
    related = results.similarities_to(database, item, list(today.history))
    parts = {
        "user_id": user,
        "item_id": item,
        "title": today.title,
        "listed": next(
            (row for row in results.recommendations(database, user) if row["item_id"] == item), None
        ),
        "obstacles": list(today.obstacles()),
        "related": [row | today.history[row["item_id"]] for row in related],
        "naive_bayes": today.naive_bayes(),
    }
    if output is Format.JSON:
        print(json.dumps(parts, indent=2))
    else:
        _print_verdict(parts)
        _print_related(parts["related"])
        _print_naive_bayes(parts["naive_bayes"])


def _print_verdict(parts: dict[str, Any]) -> None:
    if row := parts["listed"]:
        say(f"{parts['title']} is number {row['rank']} on {parts['user_id']}'s published list.", "bold")
        say(f"{row['reason']} ({row['model']}, score {row['score']:.4g}).")
    else:
        say(f"{parts['title']} is not on {parts['user_id']}'s published list.", "bold")
    for sentence in parts["obstacles"]:
        say(sentence, "yellow")


def _print_related(related: Any) -> None:
    say("")
    if not related:
        say("The published similarities link it to nothing that this user rated.")
        return
    by_measure = groupby(related, lambda row: row["measure"])
    strongest = [row for _, rows in by_measure for row in islice(rows, _RELATED_PER_MEASURE)]
    columns = ["measure", "item_id", "title", "rating", "liked", "similarity", "overlap"]
    print_rows(columns, strongest, title="Related items that this user rated")


def _print_naive_bayes(bayes: Any) -> None:
    if bayes is None:
        return
    say("")
    verdict = "no score" if bayes["score"] is None else f"a score of {bayes['score']:.3f}"
    rows = [{"feature": "(prior)", "value": "", **bayes["prior"]}, *bayes["factors"][:_FACTORS]]
    print_rows(["feature", "value", "liked", "not_liked"], rows, title=f"Naive Bayes gives it {verdict}")
    if (hidden := len(bayes["factors"]) - _FACTORS) > 0:
        say(f"{hidden:,} weaker factors are left out; --format json has them all.", "dim")
