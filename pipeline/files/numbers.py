"""Numbers, and yes or no, as people write them."""

import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.options import DecimalMark

YES_OR_NO = {
    **dict.fromkeys(("true", "t", "yes", "y"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n"), 0.0),
}


def _grouped(mark: str) -> str:
    return rf"[1-9]\d{{0,2}}([{mark} ']\d{{3}})+"


def _number(decimal: str, group: str) -> str:
    return rf"^[-+]?(({_grouped(group)}|\d+)([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


def parse_numbers(
    text: pa.Array, column: str, mark: DecimalMark | None, words: dict[str, float] | None = None
) -> pa.Array:
    """Floats, with null for text that is no number. `words` gives values to some such text."""
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")  # as accountants write it
    by_point, by_comma = _read(text, ".", ","), _read(text, ",", ".")
    mark = mark or _decimal_mark(text, by_point, by_comma, column)
    # `4,5` and `4.5` can mean only one thing each, so a column may mix them.
    numbers = pc.coalesce(by_point, by_comma) if mark == "point" else pc.coalesce(by_comma, by_point)
    if not words:
        return numbers
    places = pc.index_in(pc.utf8_lower(text), pa.array(list(words)))
    return pc.coalesce(numbers, pa.array(list(words.values())).take(places))


def _read(text: pa.Array, decimal: str, group: str) -> pa.Array:
    valid = pc.if_else(pc.match_substring_regex(text, _number(decimal, group)), text, None)
    digits = pc.replace_substring_regex(valid, f"[{group} '+]", "")
    return pc.replace_substring(digits, decimal, ".").cast(pa.float64())


def _decimal_mark(text: pa.Array, by_point: pa.Array, by_comma: pa.Array, column: str) -> DecimalMark:
    """Settle what `1,234` and `1.234` mean from the other values in their column."""
    doubtful = text.filter(pc.not_equal(by_point, by_comma))
    if len(doubtful) == 0:
        return "point"
    some_point = pc.any(pc.and_(by_point.is_valid(), by_comma.is_null())).as_py()
    some_comma = pc.any(pc.and_(by_comma.is_valid(), by_point.is_null())).as_py()
    if some_point != some_comma:
        return "point" if some_point else "comma"
    # 4.125 among small numbers is an average. Only beside 987 might it be a count of thousands.
    if not some_comma and not pc.any(pc.match_substring_regex(text, r",|^\d{3}$")).as_py():
        return "point"
    raise NightrecError(
        f"In column {column!r}, {doubtful[0].as_py()!r} could be a fraction or a number of thousands. "
        "Pass --decimal point or --decimal comma."
    )
