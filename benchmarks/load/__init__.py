"""The load generator: requests encoded once, sent over raw sockets by a thread for each caller."""
