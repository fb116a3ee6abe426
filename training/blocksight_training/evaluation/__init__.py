"""Judges verdicts against labels."""
