"""Each run's figures on held-out ratings."""

from collections.abc import Mapping

from sqlalchemy import delete, insert

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.schema import metrics


def store_metrics(database: Database, run_id: int, figures: Mapping[str, Mapping[str, float]]) -> None:
    """`figures` is by model, then by metric. It replaces what an earlier attempt stored."""
    rows = [
        {"run_id": run_id, "model": model, "metric": metric, "value": value}
        for model, own in figures.items()
        for metric, value in own.items()
    ]
    with database.writing() as connection:
        connection.execute(delete(metrics).where(metrics.c.run_id == run_id))
        if rows:
            connection.execute(insert(metrics), rows)
