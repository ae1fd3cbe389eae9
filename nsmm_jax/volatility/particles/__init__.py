"""The particle filter and iterated filtering, for any state-space model."""
