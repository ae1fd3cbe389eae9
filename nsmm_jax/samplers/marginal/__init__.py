"""NUTS on a filter's likelihood, in which the hidden state is summed out. It serves any model."""
