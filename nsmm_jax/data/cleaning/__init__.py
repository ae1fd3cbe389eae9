"""Which trades are fit to model, and the account of the rest."""
