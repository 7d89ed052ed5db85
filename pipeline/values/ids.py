"""Ids are text, but some exports wrap them."""

import pyarrow as pa
import pyarrow.compute as pc


def unwrapped(ids: pa.Array) -> pa.Array:
    """Without literal quotes; and 101 for `101.0` if every id is like that, as in a data frame with gaps."""
    ids = pc.replace_substring_regex(ids, r'^"([^"]+)"$', r"\1")
    if pc.all(pc.match_substring_regex(ids, r"^(-?(0|[1-9]\d*)\.0+|0E-\d+|)$")).as_py():
        return pc.replace_substring_regex(ids, r"\.0+$|E-\d+$", "")
    return ids
