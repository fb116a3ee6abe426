"""The worker's Prometheus series. A task adds its own to `WORKER`."""

from blocksight.serving.metrics import Metrics

WORKER = Metrics("worker")
MESSAGES = WORKER.counters("queue_messages", "Messages handled.", "outcome", ("answered", "dead", "isolated"))
RECONNECTS = WORKER.counter("queue_reconnects", "Times that the broker was lost or out of reach.")
WAITS = WORKER.counter("queue_waits", "Times that messages had to wait for the predictor.")
