"""Times in any usual spelling or unit, as seconds since 1970. A time with no zone is in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from numpy.typing import NDArray

from nightrec.pipeline.errors import NightrecError

DateOrder = Literal["dmy", "mdy"]
type Seconds = NDArray[np.float64]

MAX_SPELLINGS = 200_000  # every day of five centuries: a column with more does not hold dates

_NO_TIME = [
    *("", " ", "NULL", "null", "None", "\\N", "N/A", "NA", "NaT", "infinity", "-infinity"),
    *("0000-00-00", "0000-00-00 00:00:00", "0001-01-01T00:00:00Z", "0001-01-01 00:00:00 +0000 UTC"),
]
_NUMBER = r"^-?\d+(\.\d+)?([eE]\+?\d+)?$"
_CLOCK = r"(?P<minutes>\d\d?:\d\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))?(?P<half>[\s\pZ]*[aApP]\.?[mM]\b)?"
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b")
# North America's zones as RFC 5322 has them, and Central Europe's.
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE_HOURS |= {"CET": 1, "CEST": 2}
_FIRST, _LAST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1900, 9999))
_DAY = 86_400
# Counts of days: the number of 1 January 1970, and the range that such a column keeps to.
_SPREADSHEET_DAYS, _JULIAN_DAYS = (25_569, 20_000, 80_000), (2_440_587.5, 2.44e6, 2.5e6)


class Times(NamedTuple):
    seconds: Seconds  # NaN where a row has no time, or an unreadable one
    unreadable: NDArray[np.bool_]


def read_times(
    values: pa.Array | pa.ChunkedArray, name: str = "time", date_order: DateOrder | None = None
) -> Times:
    """Read a column of text, numbers, dates or timestamps; `name` is for messages.

    Numbers that are no dates, such as positions 1, 2, 3, count as seconds and so keep their order.
    Raises if nothing shows whether `01/02/2024` has the day or the month first.
    """
    values = pa.chunked_array([values]) if isinstance(values, pa.Array) else values
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        seconds = _from_timestamps(values)
    elif pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
        seconds = _from_numbers(values.cast(pa.float64(), safe=False).to_numpy())
    else:
        values = values.cast(pa.string())
        if pc.any(missing := pc.is_in(values, pa.array(_NO_TIME))).as_py():
            values = pc.if_else(missing, None, values)
        seconds = _from_text(values, name, date_order)
    unread = ~((seconds >= _FIRST) & (seconds < _LAST))
    return Times(np.where(unread, np.nan, seconds), unread & np.asarray(values.is_valid(), bool))


def _from_timestamps(values: pa.ChunkedArray) -> Seconds:
    microseconds = values.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return np.asarray(microseconds.to_numpy() / 1e6)


def _from_text(text: pa.ChunkedArray, name: str, order: DateOrder | None) -> Seconds:
    # Arrow reads a column of numbers, or of ISO 8601, many times faster than dateutil can.
    for kind in (pa.float64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            text[:100].cast(kind)  # a failing cast is slow, so fail on a few rows
            values = text.cast(kind)
            return _from_numbers(values.to_numpy()) if kind == pa.float64() else _from_timestamps(values)
    # With its clock set to zero a column has few distinct values, and dateutil reads each once.
    numbers, clocks, days = zip(*map(_take_apart, text.chunks), strict=True)
    encoded = pa.chunked_array(days).combine_chunks()
    if len(encoded.dictionary) > MAX_SPELLINGS:
        raise NightrecError(f"Column {name!r} does not hold times. Choose another column, or none.")
    spellings = encoded.dictionary.to_pylist()
    day_first = (order or _date_order(spellings, name)) == "dmy"
    seconds = np.array([_parse(spelling, day_first) for spelling in spellings])[encoded.indices.to_numpy()]
    from_numbers = _from_numbers(pa.chunked_array(numbers).to_numpy())
    return np.asarray(np.fmax(seconds + np.concatenate(clocks), from_numbers))  # one of the two is NaN


def _from_numbers(numbers: Seconds) -> Seconds:
    seconds = numbers.copy()
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        seconds[np.abs(seconds) >= 1e11] /= 1000  # as seconds, this would be past the year 5000
    is_small = (numbers > 0) & (numbers < 1e8)  # as seconds, before 1974
    small = numbers[is_small]
    for start, low, high in (_SPREADSHEET_DAYS, _JULIAN_DAYS):
        if _nearly_all((small >= low) & (small < high)):
            seconds[is_small] = np.round((small - start) * _DAY, 3 if start == _JULIAN_DAYS[0] else 0)
    is_long = (numbers >= 1e13) & (numbers < 1e14)
    for rows, layout, scale in ((is_small, "%Y%m%d", 1), (is_long, "%Y%m%d%H%M%S", 1e6)):
        if _nearly_all((numbers[rows] >= 1900_00_00 * scale) & (numbers[rows] < 2100_00_00 * scale)):
            digits = pa.array(numbers[rows].astype(np.int64)).cast(pa.string())
            dates = pc.strptime(digits, layout, "s", error_is_null=True)
            # strptime rolls 30 February over into March.
            dates = pc.if_else(pc.equal(pc.day(dates), numbers[rows] // scale % 100), dates, None)
            if _nearly_all(np.asarray(dates.is_valid())):
                seconds[rows] = np.asarray(dates.cast(pa.int64()), float)
    return seconds


def _nearly_all(fits: NDArray[np.bool_]) -> bool:
    """One odd row must not change how the others are read."""
    misfits = len(fits) - int(fits.sum())
    return misfits <= max(1, len(fits) // 100) and 2 * misfits < len(fits)


def _take_apart(text: pa.Array) -> tuple[pa.Array, Seconds, pa.Array]:
    """Each cell as a plain number, or else as the seconds on its clock and its text at zero o'clock."""
    text = pc.utf8_trim_whitespace(text)
    is_number = pc.match_substring_regex(text, _NUMBER)
    numbers = pc.if_else(is_number, text, None).cast(pa.float64())
    text = pc.replace_substring_regex(text, r"(\d{8}T\d\d)(\d\d)(\d\d)", r"\1:\2:\3")
    minutes, seconds, half = (part.fill_null("") for part in pc.extract_regex(text, _CLOCK).flatten())
    clock = pc.strptime(pc.if_else(pc.equal(minutes, ""), "0:00", minutes), "%H:%M", "s", error_is_null=True)
    since_midnight = np.asarray(clock.cast(pa.int64()), float) % np.where(pc.equal(half, ""), _DAY, _DAY / 2)
    extra = np.asarray(pc.utf8_lpad(pc.replace_substring(seconds, ",", "."), 1, "0").cast(pa.float64()))
    days = pc.replace_substring_regex(text, _CLOCK, r"00:00:00\3", max_replacements=1)
    days = pc.if_else(is_number, "", days).fill_null("")
    return numbers, since_midnight + np.where(extra < 61, extra, np.nan), days.dictionary_encode()


def _date_order(spellings: list[str], name: str) -> DateOrder:
    dates = [match for spelling in spellings if (match := _DAY_AND_MONTH.match(spelling))]
    telling = [date for date in dates if date[2] != "-" or len(date[4]) == 4]  # 24-01-05 may be year first
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in telling)
    month_first = any(int(date[3]) > 12 for date in telling)
    doubtful = [date[0] for date in dates if int(date[1]) != int(date[3])]
    if doubtful and day_first == month_first:
        raise NightrecError(
            f"In column {name!r}, dates such as {doubtful[0]!r} could have the day or the month first. Give "
            "them as year-month-day, or load the file with --date-order dmy or --date-order mdy."
        )
    return "dmy" if day_first else "mdy"


def _offset(zone: str | None, seconds: int | None) -> int:
    """Without this, dateutil would take the name of the machine's own zone to mean that zone."""
    return seconds if seconds is not None else 3600 * _ZONE_HOURS[zone] if zone else 0


def _parse(spelling: str, day_first: bool) -> float:
    date = _DAY_AND_MONTH.match(spelling)
    spelling = re.sub(r"(GMT|UTC)(?=[-+])", "", spelling[:100])  # dateutil reads GMT+1 as POSIX does, as -1
    spelling = re.sub(r"(?<=[-+]\d{4}) [A-Z(+-].*", "", spelling)  # Go and JavaScript name the zone as well
    try:
        time, again = (
            parser.parse(spelling, default=default, dayfirst=bool(date) and day_first, tzinfos=_offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        # dateutil fills in missing parts, and swaps day and month when that makes a date of them.
        if time == again and not (date and time.day != int(date[1 if day_first else 3])):
            return time.timestamp()
    except ValueError, OverflowError, KeyError:
        pass  # the caller marks the row as unreadable
    return np.nan
