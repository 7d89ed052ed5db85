"""Times as people write them, to UTC. A time with no zone is taken as UTC."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import Column, distinct
from nightrec.pipeline.files.options import DateOrder

TIME = pa.timestamp("us")
MAX_SPELLINGS = 200_000  # every day of five centuries: a column with more does not hold dates

_NO_TIME = ["", "NULL", "null", "\\N", "N/A", "NA", "NaT", "0000-00-00 00:00:00"]
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?(?P<half>\s*[aApP]\.?[mM]\b)?"
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b")
_ZONE_HOURS = {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
_ZONES = {name: hours * 3600 for name, hours in _ZONE_HOURS.items()}
_FIRST, _LAST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1900, 9999))
_SPREADSHEET_1970 = 25_569


def parse_times(column: Column, order: DateOrder | None) -> pa.Array:
    missing = pc.is_in(column.text, pa.array(_NO_TIME))
    text = pc.if_else(missing, None, column.text) if pc.any(missing).as_py() else column.text
    seconds = _machine_written(text)
    if seconds is None:
        seconds = _human_written(text, column.name, order)
    unread = ~((seconds >= _FIRST) & (seconds < _LAST))
    column.reject(unread & ~np.asarray(missing), "is not a date or a time")
    return pa.array(np.rint(np.where(unread, 0, seconds) * 1e6).astype(np.int64), TIME, mask=unread)


def _machine_written(text: pa.ChunkedArray) -> np.ndarray | None:
    """Seconds since 1970, if the column is all numbers or all ISO 8601, which Arrow reads quickly."""
    for kind in (pa.float64(), TIME, pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            text[:100].cast(kind)  # a failing cast is slow, so fail on a few rows
            values = text.cast(kind)
            if kind == pa.float64():
                return _from_numbers(values.to_numpy())
            return np.asarray(values.cast(pa.int64()).to_numpy() / 1e6)
    return None


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    known = numbers[np.isfinite(numbers)]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    if low >= 20_000 and high < 80_000:  # a spreadsheet's days, from 1954 to 2119
        return np.asarray((numbers - _SPREADSHEET_1970) * 86_400).round()
    for layout, scale in (("%Y%m%d", 1), ("%Y%m%d%H%M%S", 1_000_000)):
        if low >= 1900_00_00 * scale and high < 2100_00_00 * scale:
            digits = pa.array(numbers, from_pandas=True).cast(pa.int64(), safe=False).cast(pa.string())
            times = pc.strptime(digits, layout, "s", error_is_null=True)
            return np.asarray(times.cast(pa.int64()), float)
    seconds = numbers.copy()
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        seconds[np.abs(seconds) >= 1e11] /= 1000
    return seconds


def _human_written(text: pa.ChunkedArray, column: str, order: DateOrder | None) -> np.ndarray:
    """With its clock set to zero a column has few distinct values, and dateutil reads each once."""
    numbers, clocks, days = zip(*map(_take_apart, text.chunks), strict=True)
    distinct_days, codes = distinct(pa.chunked_array(days))
    if len(distinct_days) > MAX_SPELLINGS:
        raise NightrecError(f"Column {column!r} does not hold times. Pass --time COLUMN or --time none.")
    spellings = distinct_days.to_pylist()
    day_first = (order or _date_order(spellings, column)) == "dmy"
    seconds = np.array([_parse(spelling, day_first) for spelling in spellings])[codes]
    seconds += np.concatenate(clocks)
    as_number = pa.chunked_array(numbers)
    if as_number.null_count < len(as_number):
        seconds = np.fmax(seconds, _from_numbers(as_number.to_numpy()))  # one of the two is NaN
    return np.asarray(seconds)


def _take_apart(text: pa.Array) -> tuple[pa.Array, np.ndarray, pa.Array]:
    """Each cell as a plain number, or else as the seconds on its clock and its text at zero o'clock."""
    is_number = pc.match_substring_regex(text, r"^-?\d+(\.\d+)?([eE]\+?\d+)?$")
    clock = pc.extract_regex(text, _CLOCK)
    hour, minute, second = (
        np.asarray(pc.utf8_lpad(pc.struct_field(clock, part).fill_null(""), 1, "0").cast(pa.float64()))
        for part in ("hour", "minute", "second")
    )
    is_am_pm = np.asarray(pc.not_equal(pc.struct_field(clock, "half").fill_null(""), ""))
    seconds = np.where(is_am_pm, hour % 12, hour) * 3600 + minute * 60 + second
    seconds[(hour > 24) | (minute > 59) | (second >= 61)] = np.nan
    days = pc.replace_substring_regex(text, _CLOCK, r"00:00:00\4", max_replacements=1)
    days = pc.if_else(is_number, "", days).fill_null("")
    return pc.if_else(is_number, text, None).cast(pa.float64()), seconds, days.dictionary_encode()


def _date_order(spellings: list[str], column: str) -> DateOrder:
    dates = [match for spelling in spellings if (match := _DAY_AND_MONTH.match(spelling))]
    telling = [date for date in dates if date[2] != "-" or len(date[4]) == 4]  # 24-01-05 may be year first
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in telling)
    month_first = any(int(date[3]) > 12 for date in telling)
    doubtful = [date[0] for date in dates if int(date[1]) != int(date[3])]
    if doubtful and day_first == month_first:
        raise NightrecError(
            f"In column {column!r}, dates such as {doubtful[0]!r} could have the day or the month "
            "first. Pass --date-order dmy or --date-order mdy."
        )
    return "dmy" if day_first else "mdy"


def _parse(spelling: str, day_first: bool) -> float:
    date = _DAY_AND_MONTH.match(spelling)
    spelling = re.sub(r"(GMT|UTC)(?=[-+])", "", spelling)  # dateutil reads GMT+1 as POSIX does, as -1
    try:
        with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
            time, again = (
                parser.parse(
                    spelling[:100], default=default, dayfirst=bool(date) and day_first, tzinfos=_ZONES
                )
                for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
            )
        # dateutil fills in missing parts, and swaps day and month when that makes a date of them.
        if time == again and not (date and time.day != int(date[1 if day_first else 3])):
            return time.timestamp()
    except (ValueError, OverflowError, parser.UnknownTimezoneWarning):
        pass
    return np.nan
