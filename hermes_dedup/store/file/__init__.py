"""SQLite and the operating system. Nothing here knows Hermes's tables."""
