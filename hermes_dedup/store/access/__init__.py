"""Opening, locking, backing up and committing."""
