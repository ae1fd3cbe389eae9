"""Saved fits, and files that are replaced whole."""
