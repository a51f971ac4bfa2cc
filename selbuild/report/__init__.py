"""Renders analysed values for people and for programs."""
