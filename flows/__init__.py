"""Everything that starts work: the Prefect flow and its server, the Python API and the command line."""
