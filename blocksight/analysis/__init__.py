"""From results to findings: reports, incidents and alerts."""
