"""Detection is pure: one session's rows go in, a plan comes out. It knows no SQL, terminal or clock."""
