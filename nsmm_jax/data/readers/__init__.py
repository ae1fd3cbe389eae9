"""Files, as vendors and people write them, to tables of trades, quotes and daily prices."""
