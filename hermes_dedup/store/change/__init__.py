"""Edits to messages, made inside the caller's transaction."""
