"""The short report of a run that failed."""

import logging

from prefect.artifacts import create_markdown_artifact

from nightrec.flows.report.markdown import literal
from nightrec.flows.report.page import KEY

log = logging.getLogger(__name__)

# The remedy comes last in a message, and must not be cut off.
_LONGEST_MESSAGE = 4000


def write_failure(cause: str) -> None:
    parts = (
        "## This run failed, and published nothing",
        "Whatever was published before is still being served.",
        "### The cause, and what to do",
        literal(cause, _LONGEST_MESSAGE),
        "Then start a run here or with `nightrec run`, or wait for the next night.",
    )
    try:
        create_markdown_artifact("\n\n".join(parts), KEY, "The run failed.")
    except Exception as later:  # it must not hide the first error
        log.warning("The failure's report was not written (%s).", type(later).__name__)
