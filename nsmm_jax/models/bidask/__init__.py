"""Trades at the bid or the ask, in bursts."""
