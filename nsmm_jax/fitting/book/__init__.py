"""Fitting the book model, whose spread and volatility are read off its path and are no parameters."""
