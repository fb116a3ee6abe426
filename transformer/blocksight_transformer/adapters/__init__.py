"""Transports around the pipeline: KServe, the predictor client and the queue."""
