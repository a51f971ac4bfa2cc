"""Delegates."""
