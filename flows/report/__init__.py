"""The report that a run leaves in the Prefect UI."""
