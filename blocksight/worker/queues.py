"""The queues' names, forms and limits."""

from kombu.entity import Queue

MAX_MESSAGE_BYTES = 16 << 20
"""RabbitMQ 4's default `max_message_size`."""

CLASSIFY_QUEUE = "blocksight.classify"
RESULTS_QUEUE = "blocksight.results"
DEAD_QUEUE = "blocksight.dead"

# The broker takes a message back after 30 minutes by default, which training can outlast.
# This is the one argument of the public queues: RabbitMQ does not compare it when a client declares them too.
_LONG_WORK = {"x-consumer-timeout": 24 * 3600 * 1000}


def quorum_queue(name: str, arguments: dict[str, int] | None = None) -> Queue:
    return Queue(name, queue_arguments={"x-queue-type": "quorum", **(arguments or {})})


def work_queue(name: str) -> Queue:
    return quorum_queue(name, _LONG_WORK)


def retry_queue(name: str) -> Queue:
    """Only workers declare it, so it can differ from what clients ask for."""
    return quorum_queue(f"{name}.retry", _LONG_WORK | {"x-delivery-limit": 2**31 - 1})
