"""What happened within the day, for any model's fit: volatility, jumps, spreads and price impact."""
