"""The times that `[schedule]` names."""

from contextlib import suppress
from datetime import datetime

from cronsim import CronSim, CronSimError

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Schedule


def next_time(schedule: Schedule, after: datetime) -> datetime:
    return _first(schedule, after, reverse=False)


def previous_time(schedule: Schedule, before: datetime) -> datetime:
    return _first(schedule, before, reverse=True)


def _first(schedule: Schedule, start: datetime, reverse: bool) -> datetime:
    # Schedulers disagree on where a sixth field goes.
    if len(schedule.cron.split()) == 5:
        with suppress(CronSimError, StopIteration):
            return next(CronSim(schedule.cron, start.astimezone(schedule.timezone), reverse))
    raise NightrecError(
        f"Setting schedule.cron: {schedule.cron!r} names no time. Give minute, hour, day, month and "
        'weekday: "0 2 * * *" is 02:00 every day.'
    )
