"""OONI's public S3 bucket as a source of files."""
