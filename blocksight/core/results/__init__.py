"""Results files: JSON Lines, CSV and Parquet."""
