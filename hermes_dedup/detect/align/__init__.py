"""Lining up a prompt, a turn or a history with what repeats it. The rules say what that proves."""
