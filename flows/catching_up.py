"""After downtime Prefect has a run waiting for each missed night. One makes up for them all."""

from datetime import UTC, datetime
from uuid import UUID

from prefect import get_client, get_run_logger
from prefect.states import Cancelled

from nightrec.flows.reconciling import find_flow_runs

SKIPPED = "Another run made up for this missed night."


def skip_missed_nights(deployment: UUID) -> None:
    overdue = {
        "deployment_id": {"any_": [deployment]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "next_scheduled_start_time": {"before_": datetime.now(UTC)},
        # A run that somebody asked for, perhaps with `force`, still takes place.
        "tags": {"all_": ["auto-scheduled"]},
    }
    with get_client(sync_client=True) as client:
        while missed := find_flow_runs(client, **overdue):
            for run in missed:
                client.set_flow_run_state(run.id, Cancelled(name="Skipped", message=SKIPPED), force=True)
            get_run_logger().info("Missed nights that this run makes up for: %d.", len(missed))
