"""Checks of a fitted model against the trades."""
