"""Pieces that many cases share."""

# A finished turn, which shows that the rows after it were written live.
EARLIER = "30: U before\n2: A Yes.\n"
NOTE = r"[System note: Your previous turn was interrupted.]\n\n"
SWITCH = r"[Note: model was just switched from a[1m] to b.]\n\n"
TIME = "[Tue 2026-06-09 10:00:00 UTC] "
