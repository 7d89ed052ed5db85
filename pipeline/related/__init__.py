"""Lists that belong to an item: what goes with it, what may replace it, and what comes next."""
