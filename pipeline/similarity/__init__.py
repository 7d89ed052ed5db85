"""One exact all-pairs engine, and the measures that it computes."""
