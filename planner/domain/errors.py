"""Errors that reach the user as one message and an exit status."""


class PlannerError(Exception):
    """The planner could not run. The message names the thing, the cause and the way out."""


class RefusedError(PlannerError):
    """The planner ran and found a reason to stop: a broken reader, a failed test or audit."""


class DestructiveChangeError(RefusedError):
    """A forward-only change would drop stored values, and nobody has allowed that."""


class UnreadableError(PlannerError):
    """Data could not be read or compared. The message is a phrase, and holds no secret."""
