"""Our command in a process of its own. These tests need no Hermes, and run on each other system too."""
