"""The lists to show, with the reason for each row."""
