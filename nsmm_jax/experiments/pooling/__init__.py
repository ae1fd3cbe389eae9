"""A hierarchy over days or symbols, in which thin ones borrow strength from the rest."""
