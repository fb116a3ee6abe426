"""The work that `blocksight worker` hands to the queue worker."""
