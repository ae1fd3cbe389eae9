"""A fit as the groups of arrays that ArviZ takes."""
