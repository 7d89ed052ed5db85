"""The Prefect server that `run` and `serve` share when the user has none of their own."""
