"""Our own tables: the journal, the keys, what runs have seen, and their migrations."""
