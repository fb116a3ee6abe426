"""Tables as people and spreadsheets save them. Every CSV file that a user gives is read this way."""
