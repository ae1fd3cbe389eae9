"""GARCH by maximum likelihood."""
