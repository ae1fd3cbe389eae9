"""Bretó's stochastic-leverage model."""
