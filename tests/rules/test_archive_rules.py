"""The rules of `reclaim`, on rows in memory. tests/support/script.py explains the notation."""

import pytest

from hermes_dedup.detect.archive.display import shown_again
from hermes_dedup.detect.archive.plan import plan_archive, spare_for_display
from hermes_dedup.detect.archive.row import Archived
from hermes_dedup.store.hermes.archived_rows import LEADING, traits
from tests.support import script

# In these scripts a row is compacted unless it says otherwise. A step of 1 µs makes a restamped batch.
UNDONE, LIVE = "{compacted=0}", "{compacted=0} {active=1}"
FIRST = "@10.5: U a\n@12.5: A 1\n@20.5: U b\n@22.5: A 2\n"
BATCH = "@90.5/0.000001: "
POLL = "C poll, T busy"
STEP = "30: U a\n2: C ls, T long\n2: A 1\n30: U b\n2: A 2\n"
SUMMARY_FIRST = "so far --- END OF CONTEXT SUMMARY — not the summary above ---"
PRIOR, SUMMARY_LAST = (
    "[PRIOR CONTEXT — for reference only; not a new message]",
    "[END OF PRIOR CONTEXT] so far",
)
HIDDEN = '{display_metadata={"model_only": true}}'
UNANSWERED = "@10.5: U a\n@20.5: U b\n@10.5: U {0}\n@30.5: A 3\n@10.5: {1}U {0}\n@30.5: -A 3"

CASES = {
    "timestamps kept": FIRST + "@90.5: A summary\n@20.5: -U b\n@22.5: -A 2",
    "a whole second before the same reply": "@10: U a\n@12.5: A 1\n@90.5: A summary\n@10: -U a\n@12.5: A 1",
    "superseded, with a compacted twin": f"@10.5: -U a {UNDONE}\n@12.5: -A 1 {UNDONE}\n"
    "@10.5: U a\n@12.5: A 1",
    "superseded twice": f"@10.5: -U a {UNDONE}\n@12.5: -A 1 {UNDONE}\n@10.5: U a {UNDONE}\n"
    f"@12.5: A 1 {UNDONE}\n30: U b",
    "superseded by a live row": f"@10.5: U a\n@12.5: A 1\n@10.5: -U a {UNDONE}\n@12.5: -A 1 {UNDONE}\n"
    f"@10.5: U a {LIVE}\n@12.5: A 1 {LIVE}",
    "one uid": f"@10.5: -U a {UNDONE} {{message_uid=u}}\n@90.5: U a {{message_uid=u}}",
    "restamped": FIRST + BATCH + "-U a, A summary, -A 1, -U b, -A 2, U new",
    "restamped twice": FIRST + BATCH + "A summary, -A 1, -U b, -A 2, U c\n"
    "@190.5/0.000001: A later summary, -U b, -A 2, -U c, A new",
    "restamped but for the prompts": "@10: U a\n@12.5: A 1\n@20: U b\n@22.5: A 2\n"
    "@10: -U a\n@90.5: A summary\n@90.500001: -A 1\n@20: -U b\n@90.500003: -A 2\n@90.500004: U new",
    "restamped, up to a result": "30: U a\n2: A 1\n30: U b\n2: C ls, T long\n"
    + BATCH
    + "-U b, -C ls, -T long",
    "restamped, past an undone turn": FIRST + f"5: U c {UNDONE}\n" + BATCH + "-A 1, -U b, -A 2, U new",
    "uids that were given out later": "30: U x\n2: A y\n@50.5: U a {message_uid=1}\n"
    "@52.5: A 1 {message_uid=2}\n@50.5: -U a {message_uid=3}\n@52.5: -A 1 {message_uid=4}",
    "all but the first of those whose time a live row has": f"@10.5: -U a {UNDONE}\n@12.5: -A 1 {UNDONE}\n"
    f"@10.5: U a\n@12.5: A 1\n@10.5: -U a\n@12.5: -A 1\n@10.5: U a {LIVE}",
    "restamped, with a head": "5: U x\n2: A y\n" + FIRST + BATCH + "-U x, A summary, -A 1, -U b, -A 2, U new",
    "restamped, with the summary joined to the tail": "5: U x\n2: A y\n"
    + FIRST
    + BATCH
    + "-U x, A 1 {reasoning=summary}, -U b, -A 2, U new",
    "display: a pruned result keeps its call": STEP + BATCH + "C ls, T pruned, -A 1, -U b, -A 2, U new",
    "display: a changed call keeps its result": STEP
    + BATCH
    + "C ls {content=summary}, T long, -A 1, -U b, -A 2, U new",
    "display: a prompt keeps its reply": FIRST + BATCH + "U summary, A 1, -U b, -A 2, U new",
    "display: a prompt keeps the step after it": STEP
    + BATCH
    + "U summary, C ls, T long, -A 1, -U b, -A 2, U new",
    "display: a prompt keeps the prompts before the reply": FIRST
    + BATCH
    + "U summary, U a, A 1, -U b, -A 2, U new",
    "display: only the later prompt is shown": f"@10.5: -U a {UNDONE} {{message_uid=u}}\n"
    "@12.5: A 1 {message_uid=r}\n"
    "@10.5: U a {message_uid=u}\n@90.5: A 1 {message_uid=r}",
    "display: a prompt that is never shown needs no reply": FIRST
    + BATCH
    + f"U joined {HIDDEN}, -A 1, -U b, -A 2, U new",
    "display: a prompt that is shown earlier needs no reply": "@10.5: U a {message_uid=u}\n"
    "@12.5: A 1 {message_uid=r}\n"
    "@10.5: U a {api_content=x}\n@90.5: -A 1 {message_uid=r}",
    "display: the first of a variant's rows holds its place": FIRST + BATCH + "-A 1, -U b, A 2, A new\n"
    "@90.500002: A 2 {reasoning=x}",
    "display: a result without its call keeps the row that shows it": "@20.5: A 1\n"
    + "@11.5: T pruned {message_uid=t}\n@11.5: -T pruned {message_uid=t}\n@11.5: T pruned {message_uid=t}",
    "display: so does each result that comes first": "@11.5: T pruned {message_uid=t}\n" * 2
    + "@12.5: T cut {message_uid=c}\n" * 2,
    "display: so does a prompt without a reply": "@10.5: U a {message_uid=u}\n@20.5: U b\n"
    "@10.5: U a {message_uid=u}",
    "display: so does a prompt that comes last": "@10.5: U a {message_uid=u}\n" * 2,
    "display: a summary before a prompt is shown as that prompt": UNANSWERED.format(f"{SUMMARY_FIRST} a", ""),
    "display: so is a summary after it": UNANSWERED.format(f"{PRIOR} a {SUMMARY_LAST}", ""),
    "display: but not a summary with another prompt": UNANSWERED.format(f"{SUMMARY_FIRST} z", "-"),
    "restamped, from rows that late Hermes marked": "5: U x\n2: A y\n"
    + f"@20.5: -A 1 {UNDONE}\n2: -U b {UNDONE}\n2: -A 2 {UNDONE}\n"
    + BATCH
    + "A summary, A 1, U b, A 2, U new",
    "taken back: the newest row hides the message": f"@10.5: U a\n@12.5: A 1\n@10.5: -U a {UNDONE}\n"
    f"@12.5: -A 1 {UNDONE}\n@10.5: U a {UNDONE}\n@12.5: A 1 {UNDONE}\n30: U b",
    "taken back: under its uid too": f"@10.5: U~a a\n2: A 1\n9: U~a a {UNDONE}\n30: U b",
    "taken back: not if it lives on": f"@10: U~a a\n2.5: A 1\n@10: -U~a a {UNDONE}\n30: U b\n"
    f"@10: U~a a {LIVE}",
    "taken back: but a live row of that second is another": f"@10: U~a a\n2.5: A 1\n@10: U~a a {UNDONE}\n"
    f"30: U b\n@10: U~z z {LIVE}",
    "taken back: nor is a message hidden that shows": f"@10.5: A~a 1\n@10.5: A~a 2 {UNDONE}\n@10.5: A~a 1",
    "keep: real repeats": "30: U ok\n2: A Done.\n" * 3,
    "keep: repeats in one second": "@10: U ok\n@10.5: A 1\n@10: U ok\n@10.9: A 2",
    "keep: repeats in one second, after the same row": "@9.5: A 1\n@10: U ok\n"
    "@9.5: A 1 {reasoning=x}\n@10: U ok\n@20.5: A 2",
    "keep: equal steps with one timestamp": f"30: U go\n2/0: {POLL}, {POLL}, {POLL}\n2: A So.",
    "keep: a lone row with an old timestamp": FIRST + "@10.5: U a\n@99.5: A 3",
    "keep: equal times between whole seconds": "@10.5: A 1\n@20: U a\n@10.5: A 1\n@20: U b",
    "keep: another uid where uids are carried": "@5.5: -U x {compacted=0} {message_uid=x}\n"
    "@5.5: U x {message_uid=x}\n@10.5: U a {message_uid=1}\n@12.5: A 1 {message_uid=2}\n"
    "@10.5: U a {message_uid=3}\n@12.5: A 1 {message_uid=4}",
    "keep: a variant": FIRST + "@20.5: U b {api_content=x}\n@22.5: A 2 {platform_message_id=7}",
    "keep: the text that a variant gave way to": "@10.5: C ls\n@11.5: T long\n@10.5: C ls {content=summary}\n"
    "@11.5: -T long\n@10.5: C ls\n@11.5: -T long",
    "keep: a live twin": f"@10.5: U a\n@12.5: A 1\n@10.5: U a {LIVE}\n@12.5: A 1 {LIVE}",
    "keep: what the user may redo": f"@10.5: U a\n@12.5: A 1\n@10.5: U a {UNDONE}\n@12.5: A 1 {UNDONE}",
    "keep: twice undone since the last compaction": "@5.5: U x\n"
    + f"@10.5: U a {UNDONE}\n@12.5: A 1 {UNDONE}\n" * 2,
    "keep: undone, in the second of a live row": f"@10.5: U a {UNDONE}\n@12.5: A 1 {UNDONE}\n" * 2
    + f"@20: U b {UNDONE}\n@20: U c {LIVE}",
    "keep: undone copies of an older live row": f"@12.5: A 1 {LIVE}\n"
    + f"@10.5: U a {UNDONE}\n@12.5: A 1 {UNDONE}\n" * 2,
    "keep: a batch's last row": FIRST + BATCH + "-A 1, -U b, A 2",
    "keep: a batch's last result, where calls share an id": f"30: U go\n2: {POLL}\n2: A 1\n2: {POLL}\n"
    + BATCH
    + f"-A 1, {POLL}",
    "keep: a new repeat after the tail": FIRST + BATCH + "-A 1, -U b, -A 2, U a, A 1, U b, A 2, U new",
    "keep: a batch that does not reach the end": FIRST + "30: U c\n" + BATCH + "U a, A 1, U b, A 2, U new",
    "keep: a batch that repeats only two rows": FIRST + BATCH + "U b, A 2, U new",
    "keep: one new time makes no batch": "@10: U a\n@12: A 1\n@20: U b\n@22: A 2\n" * 2 + "@90.5: U new",
    "restamped, before a row that the batch has twice": "5: A x\n2: A y\n2: A 1\n9: U b\n2: A 2\n"
    + BATCH
    + "-A x, A 1, -A 1, -U b, -A 2, U new",
    "keep: a burst that is no batch": FIRST + "@90.5/0.0001: A 1, U b, A 2, U new",
    "keep: new polls that reuse the call id": f"30: U go\n2: {POLL}\n2: C poll, T half\n"
    + BATCH
    + f"A summary, {POLL}, {POLL}, A So.",
    "keep: a summary that reads like the last": "30: A summary\n"
    + FIRST
    + BATCH
    + "A summary, -A 1, -U b, -A 2, U new",
    "keep: a fresh stub that reads like another's": "30: U go\n2: C ls, T wide\n2: C ls, T long\n"
    "2: A 1\n30: U b\n2: A 2\n" + BATCH + "-C ls, -T wide, C ls, T stub, -A 1, -U b, -A 2, A 3\n"
    "@190.5/0.000001: C ls, T stub, A summary, -U b, -A 2, -A 3, A new",
    "keep: an undone row that only shares a second with a live one": "@10: U a {message_uid=u}\n"
    f"@10: U a {UNDONE} {{message_uid=u}}\n@10: U z {LIVE}",
    "keep: a prompt that kept another's time": "@5: U b\n@6.5: A 0\n"
    + FIRST
    + "@90.5: -A 1\n@5: U b\n@90.500002/0.000001: -A 2, U new",
    "keep: a tail whose sources late Hermes marked": FIRST + f"@30.5: U a {UNDONE}\n@32.5: A 1 {UNDONE}\n"
    f"@40.5: U b {UNDONE}\n@42.5: A 2 {UNDONE}\n" + BATCH + "U a, A 1, U b, A 2, U new",
    "keep: a restamped row whose time a live row has": FIRST + BATCH + "-A 1, -U b, A 2, U new\n"
    f"@90.500002: A 2 {LIVE}",
}


def parse(text):
    """Returns the archived rows, the live ones, and the ids of the rows that are marked."""
    archived, live, marked = [], [], []
    for row_id, (mark, cells) in enumerate(script.parse(text), 1):
        marked += [row_id] * (mark == "-")
        time, uid = cells.pop("timestamp"), cells.pop("message_uid", None)
        compacted = cells.pop("compacted", "1") == "1"
        rows = live if cells.pop("active", None) else archived
        values = [*(cells.pop(name, None) for name in LEADING), repr(cells)]
        shared = traits(repr(values), [value and value.encode() for value in values])
        rows.append(Archived(row_id, time, compacted, *shared, uid))
    return archived, live, marked


def plan(text, gone=()):
    """Returns the copies that are found, and the ids of the rows that are marked."""
    archived, live, marked = parse(text)
    return plan_archive(archived, live, gone), marked


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    copies, marked = plan(CASES[name])
    assert [copy.remove.id for copy in copies] == marked


def test_rows_that_are_gone_neither_go_nor_stay():
    copies, _ = plan("@10.5: U a\n@12.5: A 1\n" * 3, gone={1, 2, 6})
    assert [(copy.remove.id, copy.keep.id) for copy in copies] == [(5, 3)]
    assert plan("@10.5: U a\n@12.5: A 1\n" * 2, gone={1, 2, 3, 4})[0] == []


def test_a_row_that_is_gone_is_no_reply():
    assert plan(FIRST + BATCH + "U summary, A 1, U b, A 2, U new", gone={6})[0] == []


def test_a_batch_with_a_row_missing_is_left_alone():
    assert plan(FIRST + BATCH + f"A summary, U x {LIVE}, A 1, U b, A 2, U new")[0] == []


def test_a_copy_that_is_held_back_keeps_its_reply():
    archived, live, _ = parse(FIRST + BATCH + "A 1, U b, A 2, U new")
    first_reply, _prompt, its_reply = plan_archive(archived, live, ())
    assert spare_for_display([first_reply, its_reply], archived, live) == [first_reply]


def test_only_prompts_and_answers_that_are_on_show_count_as_shown_again():
    twice = f"9: U a\n2: {POLL}\n9: U b {UNDONE}\n9: U c {HIDDEN}\n9: U d {LIVE}\n" * 2
    archived, live, _ = parse(f"{twice}9: U a {LIVE}")
    assert shown_again(archived, live) == 2
