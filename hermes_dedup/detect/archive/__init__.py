"""Rules for the archived copies that compaction leaves. docs/rules.md gives each in words."""
