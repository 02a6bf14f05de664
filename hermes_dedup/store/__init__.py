"""What a store holds, and how it is read and changed. `run` decides when a change is committed."""
