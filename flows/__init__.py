"""Everything that starts work: the Prefect flow, its server and the command line."""

import os

# Prefect would otherwise report home as soon as it is imported.
os.environ.setdefault("DO_NOT_TRACK", "1")
