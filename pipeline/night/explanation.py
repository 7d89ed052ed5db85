"""What today's data says about one user and one item."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.models.naive_bayes import NaiveBayes
from nightrec.pipeline.models.registry import BLEND
from nightrec.pipeline.night.site import Site


class Explanation:
    def __init__(self, site: Site, user_id: str, item_id: str) -> None:
        data, names = site.data, site.names
        self._data, self._settings, self._context = data, site.settings, site.context
        self._main = site.shelves[0]
        self._user, self._item = names.users.index(user_id).as_py(), names.items.index(item_id).as_py()
        if self._user < 0:
            raise NightrecError(f"User {user_id} has no ratings, and so gets the popular list. Check the id.")
        if self._item < 0:
            raise NightrecError(f"There is no item {item_id} in the ratings or the catalogue. Check the id.")
        self.title: str = names.titles[self._item].as_py()
        own = slice(*data.ratings.indptr[self._user : self._user + 2])
        items = data.ratings.indices[own]
        columns = names.items.take(items).to_pylist(), names.titles.take(items).to_pylist()
        # What the user rated, by the item's id.
        self.history = {
            key: {"title": title, "rating": None if np.isnan(rating) else float(rating), "liked": bool(liked)}
            for key, title, rating, liked in zip(
                *columns, data.ratings.data[own], data.liked[own], strict=True
            )
        }
        self._own_rating = self.history.get(item_id)

    def obstacles(self) -> Iterator[str]:
        """Whatever keeps the item off the user's next list, or counts against it."""
        own, item, (rules, _, boosts) = self._own_rating, self._item, self._main.request
        if own and not (own["liked"] and self._settings.recommendations.allow_repeats):
            if own["rating"] is None:
                yield f"The user has already {'chosen' if own['liked'] else 'disliked'} it."
            else:
                yield f"The user has already rated it ({own['rating']:g})."
        if self._data.exclusions[self._user, item]:
            yield "It is excluded for this user."
        if not self._data.listable[item]:
            yield "It is unavailable, or not in the catalogue."
        elif not rules.listable[item]:
            yield "Its boost is 0, which keeps it off every list."
        elif boosts is not None and boosts[item] < 1:
            yield f"Its boost of {boosts[item]:g} lowers its score."
        if self._main.model == BLEND and self._context.history.shunned[item]:
            yield "Most of its raters disliked it, so it is listed only when nothing else is left."

    def naive_bayes(self) -> dict[str, Any] | None:
        """The prior and each variable's factor for both classes, the most telling first, and the score."""
        features = self._data.features
        if not features.exist:
            return None
        working = NaiveBayes(self._context, self._settings.naive_bayes).working(self._user, self._item)
        _, first_outcomes, sizes = np.unique(
            features.variable_of_outcome, return_index=True, return_counts=True
        )
        with np.errstate(divide="ignore", invalid="ignore"):  # with α = 0 a factor can be 0
            log_odds = np.log([working.priors, *working.factors]) @ [1, -1]
            score = float(expit(log_odds.sum()))
        factors = []
        for variable in np.argsort(-np.abs(log_odds[1:]), kind="stable"):
            outcome = working.outcomes[variable]
            feature, value = features.labels[first_outcomes[variable] if outcome < 0 else outcome]
            if outcome < 0:
                value = f"not {value}" if sizes[variable] == 1 else "absent"
            factors.append({"feature": feature, "value": value, **_by_class(working.factors[variable])})
        return {
            "prior": _by_class(working.priors),
            "factors": factors,
            "score": None if np.isnan(score) else score,
        }


def _by_class(chances: Any) -> dict[str, float]:
    return {"liked": float(chances[0]), "not_liked": float(chances[1])}
