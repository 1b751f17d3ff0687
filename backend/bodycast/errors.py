"""The one exception that users are meant to see."""


class BodycastError(Exception):
    """Something the user can fix. The message is one sentence that names the cause."""
