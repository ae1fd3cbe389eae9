"""Simulation studies and calibration."""
