"""Tables as people and spreadsheets save them. Results and label files are both read this way."""
