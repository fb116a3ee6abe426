"""Results as a folder of Parquet files by country and day, to which a later run adds what is missing."""
