"""From any log-likelihood with scores to the posterior of its parameters."""
