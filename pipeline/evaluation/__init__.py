"""Held-out data: how it is chosen, and what is measured on it."""
