"""How work gets done fast: compiled kernels, and blocks of rows on threads or on Dask."""
