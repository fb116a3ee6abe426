"""Shows a run's results and progress, or writes them to a file."""
