"""The disk space that `undo` asks for, beside what it takes."""

import argparse
from pathlib import Path

import pytest

from hermes_dedup import WriteOptions, reclaim, undo
from hermes_dedup.results import Event
from hermes_dedup.run import room
from tests.store.test_undo import NO_BACKUP
from tests.support import stores


@pytest.mark.parametrize("layout", ["schema22", "schema31-trigram"])
@pytest.mark.parametrize(("text", "copies", "others"), [(10, 4000, 0), (10, 2000, 2000), (2000, 100, 400)])
def test_the_room_that_it_asks_for_is_near_what_it_takes(tmp_path, monkeypatch, layout, text, copies, others):
    store = stores.create(tmp_path, layout)
    prose = Path(argparse.__file__).read_text(encoding="utf-8")
    rows = [
        {
            "role": "user",
            "content": prose[n * 37 % 80_000 :][:text],
            "timestamp": n + 0.5,
            "active": 0,
            "compacted": 1,
        }
        for n in range(20 + others)
    ]
    stores.insert(store, rows[:20] * (1 + copies // 20) + rows[20:])
    assert reclaim(store, options=NO_BACKUP).removed >= copies - 20
    asked, taken, before = [], [], store.stat().st_size
    monkeypatch.setattr(room, "require", lambda _, needs, *more: asked.append(sum(size for _, size in needs)))

    def measure(task, *_):
        if task in ("Committing", Event.SAVED):
            taken.append(sum(file.stat().st_size for file in tmp_path.glob("state.db-*")))

    undo(store, options=WriteOptions(backup=False, on_event=measure), progress=measure)
    assert 0.5 < asked[0] / (max(taken) + store.stat().st_size - before) < 2
