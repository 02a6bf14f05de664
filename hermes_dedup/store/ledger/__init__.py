"""Our own tables: the journal, the keys, what was judged, and their migrations."""
