"""The error that every layer raises for a fault that the user can correct."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names it, the cause and what to do."""
