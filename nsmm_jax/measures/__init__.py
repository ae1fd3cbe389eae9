"""Figures worked out from a tape directly: classical estimators and quote-based measures."""
