"""Work through RabbitMQ: the worker owns the broker, and a task that is handed in owns the work."""
