"""A model of a session that Hermes compacts again and again. It knows which message each row holds."""

from itertools import pairwise
from random import Random

from tests.support import stores
from tests.support.script import EPOCH, row

STYLES = ("restamps", "keeps prompts' times", "keeps all times", "late", "micro")
LATE = STYLES[3:]  # which carry uids. Micro-compaction archives and restamps the replies, but not the prompts


class Session:
    """So few words, and at times one call id, that most messages are real repeats of others."""

    def __init__(self, store, style, seed):
        self.store, self.style, self.random = store, style, Random(seed)
        self.clock = EPOCH + 0.137
        self.message = {}  # by row id
        self.count = 0
        self.call_ids = self.random.choice([1, 1000])

    def _new(self, cells):
        self.count += 1
        return self.count, cells | {"message_uid": f"uid{self.count}"} if self.style in LATE else cells

    def _insert(self, messages):
        ids = stores.insert(self.store, [cells for _, cells in messages])
        self.message |= dict(zip(ids, (number for number, _ in messages), strict=True))

    def _live(self):
        return {
            i: cells for i, cells in stores.rows(self.store).items() if cells["active"] and i in self.message
        }

    def _archive(self, ids, compacted):
        with stores.connect(self.store) as connection:
            sql = "UPDATE messages SET active = 0, compacted = ? WHERE id = ?"
            connection.executemany(sql, [(compacted, i) for i in ids])

    def _step(self):
        call, result = row("C", "poll"), row("T", self.random.choice(["busy", "done"]))
        result["tool_call_id"] = f"call_{self.random.randrange(self.call_ids)}"
        return call | {"tool_calls": call["tool_calls"].replace("call_0", result["tool_call_id"])}, result

    def chat(self):
        self._insert(list(self._turns()))

    def _turns(self):
        for _ in range(self.random.randint(1, 4)):
            steps = [cells for _ in range(self.random.randint(0, 2)) for cells in self._step()]
            answer = [*steps, row("A", "Done.")] if self.random.random() < 0.9 else steps
            for cells in (row("U", self.random.choice(["ok", "ok", "go"])), *answer):
                self.clock += self.random.uniform(0.3, 4)
                from_platform = cells["role"] == "user" and self.style != "restamps"
                yield self._new(cells | {"timestamp": self.clock // 1 if from_platform else self.clock})

    def take_back(self):
        live = self._live()
        prompts = [i for i, cells in live.items() if cells["role"] == "user"]
        self._archive([i for i in live if prompts and i >= prompts[-1]], compacted=0)

    def compact(self):
        live = self._live()
        if len(live) < 6:
            return
        ids = list(live)
        head = ids[: self.random.choice([0, 2])]
        tail = ids[self.random.randint(len(head) + 1, len(ids) - 3) :]
        summary = self._new(row(self.random.choice("AU"), f"Summary {self.count}."))
        batch = [(self.message[i], self._carried(live[i], prune=i not in ids[-3:])) for i in head + tail]
        batch.insert(len(head), summary)
        if self.random.random() < 0.3:  # a prompt that had not been stored yet
            batch.append(self._new(row("U", "ok")))
        self.clock += 5
        self._archive(ids, compacted=1)
        prompts = [i for i in head + tail if live[i]["role"] == "user"]
        superseded = {"late": tail, "micro": prompts}.get(self.style, [])
        self._archive(superseded if self.random.random() < 0.8 else [], compacted=0)
        self._insert(
            [(m, {"timestamp": self.clock + n * 1e-6} | cells) for n, (m, cells) in enumerate(batch)]
        )

    def _carried(self, cells, prune):
        keeps_time = self.style in STYLES[2:4] or (self.style != "restamps" and cells["role"] == "user")
        fresh = {"id", "display_order", "display_identity", *([] if keeps_time else ["timestamp"])}
        fresh |= set() if self.style in LATE else {"message_uid"}
        cells = {name: value for name, value in cells.items() if name not in fresh and value is not None}
        return cells | (
            {"content": "pruned"} if cells["role"] == "tool" and prune and self.random.random() < 0.3 else {}
        )

    def archive(self):
        """Each archived message in each of its forms, and whether search finds it."""
        found = {}
        for i, cells in stores.rows(self.store).items():
            if not cells["active"]:
                key = (self.message[i], cells["content"])
                found[key] = found.get(key, False) or bool(cells["compacted"])
        return found


def display(rows):
    """What late Hermes shows: each live or compacted message in its first row's place, as its last row."""
    shown = {}
    for cells in rows.values():
        if cells["active"] or cells["compacted"]:
            text = cells["tool_calls"] or cells["content"]
            shown[cells["role"], cells["timestamp"], cells["tool_call_id"], text] = cells
    return list(shown.values())


def misreadings(shown):
    """The prompts without a reply, the results without their call, and the calls without a result."""
    faults, calls = set(), ""
    for cells, after in pairwise([*shown, {"role": None}]):
        if cells["role"] != "tool":
            calls = cells["tool_calls"] or ""
        if cells["role"] == after["role"] == "user":
            faults.add(cells["id"])
        if cells["role"] == "tool" and f'"{cells["tool_call_id"]}"' not in calls:
            faults.add(cells["id"])
        if cells["tool_calls"] and after["role"] != "tool":
            faults.add((cells["timestamp"], calls))
    return faults
