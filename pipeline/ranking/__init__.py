"""From scores to lists: top K, rules, the blend and reasons."""
