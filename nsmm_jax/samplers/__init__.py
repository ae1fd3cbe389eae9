"""NumPyro models, the MCMC samplers and the ArviZ adapter."""
