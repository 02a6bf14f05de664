"""Modelled sessions in one real store, whose Hermes stops now and then, so that a run can take place."""

from random import Random

from tests.support import stores, writers

_STOPS = 0.35  # the chance that Hermes stops after a turn
_TAKEN = ("platform_message_id", "finish_reason")  # what a survivor can take from its copies


class Restarted:
    def __init__(self, folder, seeds, authors, accidents=(), **traits):
        self.store = stores.create(folder)
        self.sessions = {f"s{seed}": writers.start(seed, **traits) for seed in seeds}
        self.lost = {}
        self._turns = {name: writers.converse(s, authors, accidents) for name, s in self.sessions.items()}
        self._stored = {name: {} for name in self.sessions}  # row id -> the cells in `Session.stored`
        self._stops = {f"s{seed}": Random(-seed) for seed in seeds}

    def play(self, run, stops=_STOPS):
        """Calls `run` on the store whenever Hermes stops. Returns how many copies are left in the end."""
        while self._turns:
            for name, turns in list(self._turns.items()):
                if not any(self._stops[name].random() < stops for _ in turns):
                    del self._turns[name]
            self._write()
            run(self.store)
            self._load()
        return sum(writers.copies(s.stored) for s in self.sessions.values())

    def messages(self):
        return {name: [cells["is"] for cells in s.stored] for name, s in self.sessions.items()}

    def _write(self):
        with stores.connect(self.store) as db:
            columns = {column[1] for column in db.execute("PRAGMA table_info(messages)")}
            for name, s in self.sessions.items():
                old = self._stored[name]
                if old and next(iter(old.values())) is not s.stored[0]:  # rewritten
                    db.execute("DELETE FROM messages WHERE session_id = ?", [name])
                    old.clear()
                for cells in s.stored[len(old) :]:
                    row = {key: value for key, value in cells.items() if key in columns} | {
                        "session_id": name
                    }
                    insert = f"INSERT INTO messages ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
                    old[db.execute(insert, list(row.values())).lastrowid] = cells
                db.execute(
                    "REPLACE INTO sessions (id, message_count, api_call_count) VALUES (?, ?, ?)",
                    [name, len(old), s.origin.calls],
                )

    def _load(self):
        """Hermes starts again, and its history is what the run left."""
        rows = stores.rows(self.store)
        for name, s in self.sessions.items():
            left = self._stored[name] = {
                i: cells | {key: rows[i][key] for key in _TAKEN}
                for i, cells in self._stored[name].items()
                if i in rows
            }
            if lost := writers.lost(s, left.values()):
                self.lost[name] = lost
            s.stored, s.history = list(left.values()), writers.spoken(left.values())
