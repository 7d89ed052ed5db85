"""Everything that does work, from the database to the lists and back."""
