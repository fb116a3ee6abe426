"""Classifies any number of rows in order, in flat memory."""
