"""The one exception that users are meant to see."""


class KeelwatchError(Exception):
    """Bad input or a bad environment. The message names the cause, the place and any fix."""
