"""Nightly top-K recommendation tables from the ratings and events in a SQLite or Postgres database."""
