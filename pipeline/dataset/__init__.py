"""Ids, ratings and features as integer indices and arrays, checked once on the way in."""
