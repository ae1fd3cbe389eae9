"""From laws that are stated for one trade, as NumPyro distributions, to all that the filters need."""
