"""Everything that touches the file. Nothing outside this package runs SQL on a store, except `append`."""
