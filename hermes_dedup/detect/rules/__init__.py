"""One file for each kind of duplicate, and one named predicate for each proof. See docs/rules.md."""
