"""The stages that fit the models on all the data, score every user and fill the list tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from nightrec.pipeline.db import schema
from nightrec.pipeline.models.blend.model import Blend
from nightrec.pipeline.models.blend.recipe import Recipe
from nightrec.pipeline.models.popular import Popular
from nightrec.pipeline.models.registry import BLEND, MODELS, fit
from nightrec.pipeline.night.lister import Control, Filler, Lister, Made, Slot
from nightrec.pipeline.night.record import Record
from nightrec.pipeline.night.rows import in_key_order, list_rows, model_list_rows, owners_of
from nightrec.pipeline.night.run import Run
from nightrec.pipeline.night.site import Site
from nightrec.pipeline.ranking.lists import VISITOR, Lists
from nightrec.pipeline.reasons.wording import Wording

# The popular list is stored this many lists deep, so that a serving query can filter it and still fill one.
POPULAR_DEPTH = 10


@dataclass(frozen=True)
class Fitted:
    lister: Lister
    record: Record


def fit_models(
    site: Site, recipe: Recipe, neighbors: Mapping[str, csr_array], control: Control | None = None
) -> Fitted:
    context, config = replace(site.context, neighbors=neighbors), site.settings.recommendations
    winner = recipe.model if config.model == BLEND else BLEND
    asked = {shelf.model for shelf in site.shelves} | ({control.model} if control else set())
    makers = sorted(winner if name == BLEND else name for name in asked)
    needed = [each for name in makers for each in (recipe.members if name == BLEND else [name])]
    models = fit([*needed, *config.also_store, "popular"], context, recipe.configs)
    blend = Blend(recipe.members, models, context.history, recipe.ranker) if BLEND in makers else None
    popular = models["popular"]
    assert isinstance(popular, Popular)
    slots = [
        Slot(shelf, request, filler)
        for shelf, filler in (
            (shelf, Filler(shelf, popular, models.get(shelf.model))) for shelf in site.shelves
        )
        for request in shelf.requests(context.history)
    ]
    stored = [name for name in dict.fromkeys(config.also_store) if name in models]
    # By default buy_again is stored where it can be, which needs no remark.
    named = [
        name for name in config.also_store if name != "buy_again" or "also_store" in config.model_fields_set
    ]
    notes = tuple(
        f"Skipped {name}: {MODELS[name].obstacle(context, recipe.configs[name])}."
        for name in dict.fromkeys([*named, *makers])
        if name != BLEND and name not in models
    )
    lister = Lister(slots, models, blend, stored, context.history.shunned, winner, control)
    return Fitted(lister, Record(notes=notes))


def write_lists(run: Run, site: Site, fitted: Fitted) -> Record:
    users, names, lister = np.arange(site.data.user_count, dtype=np.int32), site.names, fitted.lister
    wording, labels = Wording(names, site.data), {shelf.name: shelf.names() for shelf in site.shelves}
    stocked: set[str] = set()

    def rows_of(made: Made, shelf: str) -> pa.Table:
        rows, filled = list_rows(made.lists, names), made.lists.filled
        for name, column in wording.columns(made.reasons, filled).items():
            rows = rows.append_column(name, column)
        if shelf:
            return rows.append_column("shelf", labels[shelf].take(np.repeat(made.values, made.lists.lengths)))
        return rows.append_column(
            "model", pa.array([made.model, "popular"]).take(made.is_filler[filled].astype(np.int8))
        )

    with (
        run.writing(schema.recommendations) as write,
        run.writing(schema.model_recommendations) as write_own,
        run.writing(schema.shelves) as write_shelves,
    ):
        for shelf, filler in {slot.shelf.name: slot.filler for slot in lister.slots[1:]}.items():
            write_shelves(rows_of(filler.for_visitors(), shelf))
        for made, own in site.context.compute.map_rows(lister, users, lister.bytes_per_user):
            parts = [(lister.slots[slot].shelf.name, each) for slot, each in made]
            stocked |= {shelf for shelf, each in parts if each.lists.lengths.any()}
            write(
                in_key_order(
                    [(owners_of(each.lists), rows_of(each, "")) for shelf, each in parts if not shelf]
                )
            )
            if on_shelves := [
                (owners_of(each.lists), rows_of(each, shelf)) for shelf, each in parts if shelf
            ]:
                write_shelves(in_key_order(on_shelves))
            if own:
                write_own(model_list_rows(own, names))
    with run.writing(schema.popular_items) as write_popular:
        write_popular(_popular_rows(lister.slots[0], names.items))
    notes = tuple(
        f"The shelf {shelf.name} is empty for every user. Check its queries and its model."
        for shelf in site.shelves[1:]
        if shelf.name not in stocked
    )
    written = write.record + write_own.record + write_shelves.record + write_popular.record
    return fitted.record + written + Record(notes=notes)


def _popular_rows(main: Slot, ids: pa.Array) -> pa.Table:
    """List after list, each under the caps by itself, until one falls short."""
    rules, length, _ = main.request
    rules, items = rules._replace(listable=rules.listable.copy()), []
    for _page in range(POPULAR_DEPTH):
        page, _ = main.filler.fill(Lists.empty(np.array([VISITOR]), length), rules, np.zeros(1, np.int32))
        items += page.items[page.filled].tolist()
        rules.listable[items] = False
        if page.lengths[0] < length:
            break
    ranks = np.arange(1, len(items) + 1)
    return pa.table(
        {"rank": ranks, "item_id": ids.take(pa.array(items, pa.int32())), "score": main.filler.scores[items]}
    )
