"""Everything that starts work: the Prefect flow, its server and the command line."""
