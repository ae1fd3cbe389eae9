"""MCMC on the value's whole path, which needs no lattice."""
