"""The filter and smoother on a lattice of values: pure JAX, for any model."""
