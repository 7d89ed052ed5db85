"""The definitions, written the slow and obvious way in exact fractions."""

import math
from collections import defaultdict
from fractions import Fraction


def similarity(measure, a, b):
    """(similarity, overlap) of two {column: rating or None}."""
    shared = a.keys() & b.keys()
    if measure == "jaccard":
        return len(shared) / len(a.keys() | b.keys()), len(shared)
    if measure == "cosine":
        x, y = (
            {key: Fraction(1 if value is None else value) for key, value in row.items()} for row in (a, b)
        )
        squares = sum(v * v for v in x.values()) * sum(v * v for v in y.values())
        return (sum(x[key] * y[key] for key in shared) / math.sqrt(squares) if squares else 0), len(shared)
    pairs = [(Fraction(a[key]), Fraction(b[key])) for key in shared if None not in (a[key], b[key])]
    if not pairs:
        return 0, 0
    if measure == "euclidean":
        return 1 / (1 + math.sqrt(sum((x - y) ** 2 for x, y in pairs))), len(pairs)
    mean_x, mean_y = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    spreads = sum((x - mean_x) ** 2 for x, _ in pairs) * sum((y - mean_y) ** 2 for _, y in pairs)
    together = sum((x - mean_x) * (y - mean_y) for x, y in pairs)
    return (together / math.sqrt(spreads) if spreads else 0), len(pairs)


def neighbors(rows, own, measure, count=None, min_overlap=1, shrinkage=0):
    """[(other, score, similarity, overlap)], best first, among {name: row}."""
    found = []
    for other, row in rows.items():
        value, overlap = similarity(measure, rows[own], row) if row else (0, 0)
        if other != own and overlap >= min_overlap:
            found.append((other, value * overlap / (overlap + shrinkage), value, overlap))
    found.sort(key=lambda entry: (-round(entry[1], 10), entry[0]))
    return found if count is None else [entry for entry in found if round(entry[1], 10) > 0][:count]


def naive_bayes(features, catalogue, liked, disliked, alpha):
    """{unrated item: P(liked)} from (item, feature, value) rows. An item with no score is left out."""
    values = defaultdict(lambda: defaultdict(set))
    for item, feature, value in features:
        values[feature][item].add(value)
    variables = []
    for of_item in values.values():
        if any(len(own) > 1 for own in of_item.values()):
            every = set().union(*of_item.values())
            variables += [{item: value in of_item[item] for item in catalogue} for value in every]
        else:
            variables.append({item: min(of_item[item], default=None) for item in catalogue})
    alpha = Fraction(alpha)

    def joint(examples, item):
        product = (len(examples) + alpha) / (len(liked) + len(disliked) + 2 * alpha)
        for variable in variables if product else ():
            matches = sum(variable[example] == variable[item] for example in examples)
            product *= (matches + alpha) / (len(examples) + alpha * len(set(variable.values())))
        return product

    joints = {item: (joint(liked, item), joint(disliked, item)) for item in set(catalogue) - liked - disliked}
    return {item: yes / (yes + no) for item, (yes, no) in joints.items() if yes + no}
