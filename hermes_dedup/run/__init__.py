"""Lock, prepare, transact, finish: one order for every write."""
