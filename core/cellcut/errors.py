"""The two ways to fail: the caller's mistake and the peer's."""


class InputError(ValueError):
    """An argument, config, model or log cannot be used. The message says why, in one line."""


class StreamError(ValueError):
    """A message from the network is malformed or past a limit."""
