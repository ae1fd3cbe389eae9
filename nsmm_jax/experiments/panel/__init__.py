"""Many files and symbols, fitted side by side."""
