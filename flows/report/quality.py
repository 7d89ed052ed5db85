"""How well the lists predict held-out likes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from nightrec.flows.report import charts, words
from nightrec.flows.report.markdown import bullets, literal, table

CHARTED, BASELINE = "ndcg", "popular"


@dataclass(frozen=True)
class Quality:
    history: Mapping[str, Mapping[str, Mapping[int, float]]]  # by metric, model and run
    dates: Mapping[int, datetime]
    run_id: int
    in_use: str

    def tonight(self, metric: str) -> dict[str, float]:
        models = self.history.get(metric, {})
        return {model: points[self.run_id] for model, points in models.items() if self.run_id in points}

    def verdict(self, is_enabled: bool) -> str:
        scores = self.tonight(CHARTED)
        if not is_enabled:
            return "Tonight's lists are published, but not tested: evaluation is off"
        if self.in_use not in scores:
            return "Tonight's lists are published, but there are too few likes to test them"
        if self.in_use == BASELINE:
            return "Tonight's lists are the best-sellers"
        ours, popular = scores[self.in_use], scores.get(BASELINE)
        if not popular:
            return f"Tonight's lists score {ours:.3f} of a possible 1 at predicting what users like"
        if round(ours / popular, 1) == 1:
            return "Tonight's lists predict about as well as best-sellers"
        only = "only " * (ours < popular)
        return f"Tonight's lists predict {only}{ours / popular:.1f} times as well as best-sellers"

    def section(self) -> Iterator[str]:
        if not (scores := self.tonight(CHARTED)):
            return
        ranked = sorted(scores, key=lambda model: -scores[model])
        yield "### How well each model predicts"
        yield literal(
            "Some of what users liked was hidden from the models, which then had to find it. "
            f"Tonight's lists come from: {words.model(self.in_use)}."
        )
        yield charts.bars(
            f"Prediction score by model, {words.day(self.dates[self.run_id])}",
            {words.model(model): scores[model] for model in ranked},
            "{:.3f}",
            words.model(self.in_use),
        )
        followed = {
            words.model(model): {
                self.dates[run]: value
                for run, value in self.history[CHARTED][model].items()
                if run in self.dates
            }
            for model in (self.in_use, BASELINE)
            if model in scores
        }
        if any(len(points) > 1 for points in followed.values()):
            yield charts.lines("Prediction score by night", followed, "{:.3f}")
        figures = [self.tonight(metric) for metric in words.METRICS]
        yield table(
            ["Model", *(heading for heading, _ in words.METRICS.values())],
            ([f"{words.model(model)} ({model})", *(each.get(model) for each in figures)] for model in ranked),
        )
        yield bullets(f"{heading} ({name}): {meaning}." for name, (heading, meaning) in words.METRICS.items())
