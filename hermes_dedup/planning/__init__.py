"""A store in, a plan out. Every command sees the store through this."""
