"""The filter's posterior against MCMC's, on a short window."""
