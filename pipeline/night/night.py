"""What the stages of a night share, and the first of them: read, check and plan."""

import pyarrow as pa

from nightrec.pipeline.blend.recipe import Recipe
from nightrec.pipeline.dataset.build import build_dataset
from nightrec.pipeline.db.runs import published_run
from nightrec.pipeline.db.snapshot import read_inputs
from nightrec.pipeline.inputs import Inputs
from nightrec.pipeline.models.registry import Models, needs_times
from nightrec.pipeline.night.guard import refuse_collapse, spare_memory
from nightrec.pipeline.night.plan import make_plan
from nightrec.pipeline.night.run import Run
from nightrec.pipeline.ranking.rules import Rules


class Night:
    """A run with its data. A plain class, like `Run`."""

    def __init__(self, run: Run, inputs: Inputs) -> None:
        settings, wishes = run.settings, run.settings.recommendations
        self.run = run
        self.data, self.names, findings = build_dataset(inputs, settings.ratings)
        run.counts["skipped"] = findings.skipped
        run.counts["dataset"] = {
            "users": self.data.user_count,
            "items": self.data.item_count,
            "listable_items": int(self.data.listable.sum()),
            "ratings": self.data.ratings.nnz,
            "likes": int(self.data.liked.sum()),
        }
        self.rules = Rules.of(self.data, wishes.max_per_feature, wishes.allow_repeats)
        self.plan = make_plan(self.data, settings, run.compute)
        self.models = Models(self.data, settings, run.compute, self.plan.pairs_users)
        self.models.require(wishes.model, wishes.also_store)
        self.recipe = Recipe(wishes.model)
        for sentence in (*findings.notes, *self.plan.notes):
            run.note(sentence)


def read_night(run: Run, force: bool = False) -> Night:
    inputs = read_inputs(run.settings, needs_times(run.settings))
    run.counts["read"] = inputs.row_counts()
    spare = spare_memory(sum(run.counts["read"].values()), run.compute.memory_limit)
    if not force and len(inputs.ratings) and (published := published_run(run.database)):
        refuse_collapse(run.counts["read"], published["counts"]["read"], run.settings.runs.max_shrink)
    night = Night(run, inputs)
    run.compute.memory_limit = spare
    del inputs
    pa.default_memory_pool().release_unused()
    return night
