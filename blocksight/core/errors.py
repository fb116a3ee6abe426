"""Errors, split by whose fault they are. Each transport maps them to its own statuses."""


class BlocksightError(Exception):
    """A failure whose message is written for the user, and holds no measurement content."""


class InvalidInputError(BlocksightError):
    """The caller sent something wrong; sending it again will not help."""


class TooLargeError(InvalidInputError):
    """The caller sent more than a stated limit allows."""


class NotFoundError(BlocksightError):
    """The caller named a model or version that is not served."""


class UnauthenticatedError(BlocksightError):
    """The caller's token is missing or wrong."""


class ModelError(BlocksightError):
    """The model file, or what it returned, breaks the contract."""


class TransientError(BlocksightError):
    """Nothing is wrong with the request; it may succeed later."""


class UnavailableError(TransientError):
    """The service, or one that it needs, is not ready."""


class OverloadedError(TransientError):
    """Too much work is in flight."""


class DeadlineError(TransientError):
    """The request ran out of time."""
