"""Rules for the archived copies that compaction leaves. docs/reclaim.md gives each in words."""
