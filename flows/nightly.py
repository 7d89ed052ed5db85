"""The night, from start to finish."""

from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from flows import tasks
from flows.stages import timing_stages
from pipeline.night.run import open_run
from pipeline.settings import load_settings


@flow(name="nightrec")
def nightly(config: str | None = None, force: bool = False) -> int:
    """Read the ratings, compute similarities and lists, and publish them all at once."""
    settings = load_settings(Path(config) if config else None)
    with timing_stages() as timings, open_run(settings, flow_run.id) as run:
        run.timings = timings
        tasks.make_room(run)
        night = tasks.read_inputs(run, force)
        if "items" in night.plan.between:
            tasks.similar_items(night)
        if "users" in night.plan.between:
            tasks.similar_users(night)
        tasks.write_lists(night)
        tasks.publish(run)
        tasks.prune(run)
    return run.id
