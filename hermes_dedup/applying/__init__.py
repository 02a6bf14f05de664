"""A plan in, a changed store out: in one transaction, or step by step."""
