"""Studies made of many fits."""
