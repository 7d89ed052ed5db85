"""From scores to lists: the top K under the rules."""
