"""`fit`, its result and tables, the choice of a model, and running and live estimates."""
