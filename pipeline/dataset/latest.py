"""Where the log's ages lie in the calendar."""

import numpy as np

from nightrec.pipeline.dataset.log import Clock, Log
from nightrec.pipeline.dataset.ordering import Rows
from nightrec.pipeline.dataset.times import without_strays


def latest_time(rows: Rows, log: Log) -> float | None:
    """The time that the `days_ago` of these rows' log count back from. None if they are not dates."""
    if rows.seconds is None or log.clock is not Clock.CALENDAR:
        return None
    times = without_strays(rows.seconds)
    return None if times is None else float(np.nanmax(times))
