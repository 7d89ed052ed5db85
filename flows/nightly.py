"""The night, from start to finish: what each stage takes and gives."""

from nightrec.flows.report.page import write_report
from nightrec.flows.stages import optional_stage, stage
from nightrec.pipeline.night.evaluation import evaluate, learn
from nightrec.pipeline.night.experiment import run_experiment
from nightrec.pipeline.night.lists import fit_models, write_lists
from nightrec.pipeline.night.outcomes import record_outcomes
from nightrec.pipeline.night.related import learn_baskets, write_related
from nightrec.pipeline.night.run import Published, Run
from nightrec.pipeline.night.similarities import write_similar_items, write_similar_users
from nightrec.pipeline.night.site import read_guarded


def night(run: Run, force: bool = False) -> Published:
    stage("make room", run.prune)
    site = stage("read inputs", read_guarded, run, force)
    stage("outcomes", record_outcomes, run, site)
    control = stage("experiment", run_experiment, run, site)
    items = stage("similar items", write_similar_items, run, site)
    users = stage("similar users", write_similar_users, run, site)
    # Nested, so that the models of the held-out split are freed before tonight's are fitted.
    evaluation = stage("evaluate", evaluate, site, stage("learn", learn, site))
    together = stage("learn from baskets", learn_baskets, site)
    neighbors = items.neighbors | users.neighbors
    fitted = stage("fit models", fit_models, site, evaluation.recipe, neighbors, control)
    lists = stage("write lists", write_lists, run, site, fitted)
    related = stage("related items", write_related, run, site, fitted.lister.models, together)
    record = site.record + items.record + users.record + evaluation.record + lists + related
    published = stage("publish", run.publish, record, evaluation.figures)
    # The lists are out, so these two may fail without failing the night.
    return published.warning_of(
        optional_stage("report", write_report, run, site, published, evaluation),
        optional_stage("prune old runs", run.prune),
    )
