"""The ways to score items for a user, one file each."""
