"""Errors whose text is written for the user: the cause, then the remedy, and never a password."""


class NightrecError(Exception):
    """Something the user can put right. It is shown without a traceback."""


class TransientDatabaseError(NightrecError):
    """The database was busy or out of reach, so the same step may work in a moment."""


class AlreadyRunningError(NightrecError):
    """Another process holds this database's lock."""
