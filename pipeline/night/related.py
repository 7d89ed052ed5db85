"""The stage that fills the table of related items."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.db import schema
from nightrec.pipeline.models.links import LinkModel
from nightrec.pipeline.models.model import Model
from nightrec.pipeline.models.registry import fit, usual_configs
from nightrec.pipeline.night.record import Record
from nightrec.pipeline.night.rows import related_rows
from nightrec.pipeline.night.run import Run
from nightrec.pipeline.night.site import Site
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.ranker import Ranker
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.related.alternatives import NEEDS, Alternatives
from nightrec.pipeline.related.together import BoughtTogether, learn_together


@dataclass(frozen=True)
class Next:
    """A link model's own links, so that summing them over a few items gives that model's list."""

    links: csr_array
    rules: Rules

    def lists(self, items: Indices, length: int) -> Lists:
        return ProductScores.of_rows(self.links, items).best(length, self.rules)


@dataclass(frozen=True)
class Relator:
    relations: Mapping[str, BoughtTogether | Alternatives | Next]
    length: int

    def __call__(self, items: Indices) -> dict[str, Lists]:
        return {name: relation.lists(items, self.length) for name, relation in self.relations.items()}


def learn_baskets(site: Site) -> Ranker | None:
    """How to rank what is bought together."""
    is_wanted = "bought_together" in site.settings.related.relations
    return learn_together(site.context, _rules(site)) if is_wanted else None


def _rules(site: Site) -> Rules:
    rules = Rules.for_items(site.rules.listable & ~site.context.history.shunned)
    return rules._replace(capped_values=site.rules.capped_values, caps=site.rules.caps)


def fit_relations(site: Site, fitted: Mapping[str, Model], together: Ranker | None) -> Relator:
    """`fitted` are models that need not be fitted again."""
    wanted, context = site.settings.related.relations, replace(site.context, fitted=fitted)
    rules = _rules(site)
    follower = "sequels" if context.history.clock else "slim"
    needs = [*NEEDS * ("alternative" in wanted), *[follower] * ("next" in wanted)]
    context = replace(context, fitted=fit(needs, context, usual_configs(site.settings)))
    relations: dict[str, BoughtTogether | Alternatives | Next] = {}
    if together:
        relations["bought_together"] = BoughtTogether(context, rules, together)
    if "alternative" in wanted:
        relations["alternative"] = Alternatives(context, rules)
    if "next" in wanted and isinstance(model := context.fitted[follower], LinkModel):
        relations["next"] = Next(model.links, rules)
    return Relator(relations, site.settings.related.top_k)


def write_related(run: Run, site: Site, fitted: Mapping[str, Model], together: Ranker | None) -> Record:
    relator, items = fit_relations(site, fitted, together), np.arange(site.data.item_count, dtype=np.int32)
    with run.writing(schema.related_items) as write:
        if relator.relations:
            for lists in site.context.compute.map_rows(relator, items, BoughtTogether.bytes_per_user):
                write(related_rows(lists, site.names))
    return write.record
