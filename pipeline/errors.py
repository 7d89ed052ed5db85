"""Errors whose text is written for the user: the cause, then the remedy, and never a password."""


class NightrecError(Exception):
    """Something the user can put right. It is shown without a traceback."""


class TransientDatabaseError(NightrecError):
    """The database was busy or out of reach, so the same step may work in a moment."""


class AlreadyRunningError(NightrecError):
    """Another process holds this database's lock."""


class CancelledRunError(NightrecError):
    """Somebody cancelled the run, so it did not fail."""


def explain(error: Exception) -> str:
    """One sentence for people. Another library's text might hold rows or a password, so it is left out."""
    match error:
        case NightrecError():
            return str(error)
        case MemoryError():
            return "The machine ran out of memory. Set compute.memory_limit, or give it more."
        case _:
            return f"A fault in nightrec ({type(error).__name__}) came up; the log has the traceback."
