"""The recurrences on a CPU: BLAS for the matrix products, and Numba for everything between them."""
