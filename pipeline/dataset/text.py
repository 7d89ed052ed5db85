"""Each item's title, description and features as TF-IDF weights."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

# Scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = r"\x{0E00}-\x{0EFF}\x{1000}-\x{109F}\x{1780}-\x{17FF}\x{3040}-\x{30FF}\x{3400}-\x{9FFF}"
_MARKUP = r"<[^<>]*>|&#?\w{2,8};"
# The rest of a long description adds time, and little about the item.
_MOST_CHARACTERS = 2000
# A description's words say less than a title's, and there are many more of them.
_DESCRIPTION_WEIGHT = 0.5


def weigh_words(titles: pa.Array, descriptions: pa.Array, outcomes: csr_array) -> csr_array:
    """A row of length 1 for each item that shares a term with another."""
    if titles.null_count == descriptions.null_count == len(titles) and not outcomes.nnz:
        return csr_array((len(titles), 0))
    from sklearn.feature_extraction.text import TfidfTransformer  # slow to import

    in_title, in_description = _count_words(titles, descriptions)
    counts = hstack([in_title.sign() + _DESCRIPTION_WEIGHT * in_description.sign(), outcomes], format="csr")
    counts = counts[:, np.bincount(counts.indices, minlength=counts.shape[1]) > 1]
    return csr_array(TfidfTransformer().fit_transform(counts) if counts.nnz else counts).sorted_indices()


def _count_words(*columns: pa.Array) -> Iterator[csr_array]:
    """For each column, items × the words of all the columns."""
    lists = [pc.utf8_split_whitespace(_plain(column)) for column in columns]
    words = pa.chunked_array([each.flatten() for each in lists]).dictionary_encode().combine_chunks()
    indices, first = words.indices.to_numpy(), 0
    is_word = np.asarray(pc.not_equal(words.dictionary, ""), np.float32)
    for each in lists:
        starts = each.offsets.to_numpy()
        own, first = indices[first : first + starts[-1]], first + starts[-1]
        counts = csr_array(
            (is_word[own], own.copy(), starts.copy()), shape=(len(each), len(words.dictionary))
        )
        counts.sum_duplicates()
        counts.eliminate_zeros()
        yield counts


def _plain(text: pa.Array) -> pa.Array:
    """Lower-case words between spaces. In scripts that have none, each character is a word."""
    text = pc.replace_substring_regex(text.fill_null(""), _MARKUP, " ")
    text = pc.utf8_lower(pc.utf8_normalize(pc.utf8_slice_codeunits(text, 0, _MOST_CHARACTERS), "NFKC"))
    text = pc.replace_substring_regex(text, r"[^\pL\pM\pN ]+", " ")
    return pc.replace_substring_regex(text, f"([{_UNSPACED}])", r" \1 ")
