"""Hermes's tables, and all that differs between its versions."""
