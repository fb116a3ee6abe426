"""What a monitoring team sees of a watcher: a live page, a page for each incident, a feed, and triage."""
