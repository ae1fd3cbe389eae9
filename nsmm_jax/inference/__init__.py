"""From a tape to a posterior: priors, the parameters, the fit and its result."""
