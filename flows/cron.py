"""The times that `[schedule]` names, as Prefect's scheduler reads them."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import cast

from prefect.server.schemas.schedules import CronSchedule
from prefect.utilities.asyncutils import run_coro_as_sync

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Schedule

_TIMES_COMPARED = 16


def next_times(schedule: Schedule, after: datetime) -> list[datetime]:
    """In UTC, so that their differences are true across a change of the clocks."""
    try:
        if len(schedule.cron.split()) > 5:
            raise ValueError("schedulers disagree on where a sixth field goes")
        cron = CronSchedule(cron=schedule.cron, timezone=schedule.timezone.key)
        times = cast(list[datetime], run_coro_as_sync(cron.get_dates(_TIMES_COMPARED, after)))
        return [datetime.fromtimestamp(time.timestamp(), UTC) for time in times]
    except ValueError:
        raise NightrecError(
            f"Setting schedule.cron: {schedule.cron!r} names no time. Give minute, hour, day, month and "
            'weekday: "0 2 * * *" is 02:00 every day.'
        ) from None


def shortest_interval(times: list[datetime]) -> timedelta:
    return min(later - earlier for earlier, later in pairwise(times))
