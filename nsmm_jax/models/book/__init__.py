"""The book model: orders that meet sticky quotes, and a learnt law for where the midpoint lies."""
