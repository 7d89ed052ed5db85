"""Held-out ratings: how they are chosen, what is measured on them, and what is learned from them."""
