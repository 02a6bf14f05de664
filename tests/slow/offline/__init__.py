"""Slow tests that need no Hermes and no network, and so run on each other system too."""
