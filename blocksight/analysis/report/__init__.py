"""From results to findings: what was blocked, where, how and since when."""
