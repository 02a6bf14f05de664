"""Odd sessions, found by a search for those in which one condition decides. They stand under its name."""

from hermes_dedup.detect.row import Origin

TRIPLED = "\n30: U so\n2: A Thus., -U so, -A Thus., -U so, -a Thus."

EDGES = {
    "clone.keeps_timestamps": [
        "@12.5: A 1, A@12.4\n0/0: A 1, A\n0/0: A 1, A",
    ],
    "clone.same_uids": [
        "30: U~a a\n2: A 1\n9: U summary and a\n30: -U~a a\n2: A 1",
        "30: U~a a\n9: U~a summary and a",
        "30: U~a a\n2: A 1\n0: U~a a, -U~a a\\n\n2: A 2",
    ],
    "doubtful._FLUSH_RETRY": [
        "@10: U a\n2.5: A 1\n@20: U b\n2.5: A 2\n30: ?U@10 a, ?A@10 1, U@20 b, A 2",
        "30: U a\n2.5: A 1\n@20: U b\n30: ?U@10 a, ?A 1\n0.3: ?U@20 b",
    ],
    "doubtful._looks_replayed": [
        "@100: U So., U@100 ok\n0.25: A So., ?U@100 ok\n0.15: ?A So.",
    ],
    "doubtful._starts_over": [
        "@12.5: A 1\n0/0: A@30.137 1, a",
        "30: A\n30: A Hi.\n0.00005: U hi, ?A Hi., ?U hi",
    ],
    "doubtful._took_its_time": [
        "2.5: A 1\n9: U c\n@50: U b\n2.5: A 2, ?A 1, ?U c, U b\n0.6: A 2",
        "30: A 1\n30: U b, A 2, ?A 1, U b\n0.6: A 2, U d, A 4",
        "@10: U a\n2.5: A 1\n@20: U b, ?U b\n2.5: A 2, ?U@10 a, ?A@12.5 1\n30: ?U b, ?A 2",
    ],
    "doubtful._uncleared": [
        ("1.2: A pong, A~a pong", Origin(calls=99)),
    ],
    "doubtful.doubts": [
        "2: A \\n1\n30: U b\\n, A 1, U b, A 2",
        "@10: U a\n2.5: A 1\n0.00005: U b\n2.5: A 2\n9: -U a\n@12.5: U#2 a, A 1, ?U b, ?A 2",
    ],
    "doubtful.repeated_turns": [
        ("30: U hi\n0.3: A Hi., ?U hi\n@10.5: U hi, A Hi.", Origin(calls=99)),
    ],
    "echo.codex_echoes": [
        ("0.000001: U a\n9: ?U a, c ls\n9: ?U a, ?c ls", Origin(codex=True)),
        ("30: U hi\n9: ?U hi, ?U hi\n3: A hello", Origin(codex=True)),
    ],
    "guards._would_tear": [
        "30: T cut\n2: A~d 1\n9: C ls, ?A~d 1",
    ],
    "guards.add": [
        "30: U~a a\n2: C~b ls\n9: U b\n2: U~a a, C~b ls, T pruned",
    ],
    "history._align": [
        "@10.5: U a\n@12.5: A 1\n@10.5: -U a\n@12.5: -A 1\n@10.5: -U a\n@12.5: -A 1\n2: ?U a\n@12.5: ?A 1",
    ],
    "history._covers": [
        "@20: U b\n2.5: A 2\n9: U c, T x, ?U= b, ?A 2, U c, T x {tool_call_id=}",
    ],
    "history._has_text_of": [
        "2.5: A 1\n0.00005: U b\n2.5: A 2\n9: U c {api_content=d}, ?A 1, ?U b, ?A 2, U d",
    ],
    "history._joins": [
        "2.5: A 1\n@20: U b\n2.5: A 2\n9: U c\n2: A 3, ?A 1, ?U b, ?A 2, U c\\n\\n3",
        "@10: U a\n@10: A 1\n9: U c, A 2\n@50: U b\n2.5: A 2\n30: ?U= a, ?A 1, U= c\\n\\nb, ?A 2",
        "2: C ls {content= Looking. }\n2: A \\n1, U b, T x, A 1, ?U b",
        "2.5: A 2\n9: U c\n2: A 3\n9: a 4, A 2, U c, A 3\\n4 {reasoning=hm}",
    ],
    "history._starts": [
        "30: U a\n@90.5: U summary, U@10.5 a\n@90.55: A 1\n78: U summary, ?U@10.5 a, ?A@90.55 1",
        "2: A Yes.\n@10: U a\n2.5: A 1\n@20: U b\n30/0: A 2\n9: U c\n30: ?U a, ?A 1, ?U b, ?A 2",
    ],
    "history._words": [
        "2: A 0\n30: U a\\n\n2: A 1\n30: U b\n2: a 2\n9: ?U a, ?A 1, ?U b, ?A 2",
    ],
    "history.allows": [
        "0.00005: U summary, U@10.5 a, A@12.5 1\n5: U@90.5 summary, ?U@10.5 a, ?A@12.5 1",
    ],
    "history.matches_at": [
        "30: A 1\n0.6: U b, A 2\n30: U a, A 1, U b, C z, A 2, ?A 1, ?U b, ?A 2, U a",
        "30: U a\n@12.5: A 1\n@10.5: U a\n@12.5: ?A 1\n@10.5: ?U a\\n\n0: ?U a\n@12.5: ?A 1\n"
        "@10.5: ?U a\n@12.5: ?A 1",
        "@10: U\n2.5: A 1\n9: U b\n2: A 2\n@10: ?U\n2.5: ?A 1\n9: U b\n9: A 1, U b, A 2",
    ],
    "history.note": [
        "@10: U a\n2.5: A 1\n9: U c\n@50: U b\n2.5: A 2\n30: ?U= a, ?A 1, ?U c, ?U= b, ?A 2",
        "@10: U a\n2.5: A 1\n@20: U b\n@10: ?U a\n30: ?U a, ?A 1\n@20: ?U b\n@10: U a",
    ],
    "history.variety": [
        "@10.5/0: U go, T x\n@12.5: A So.\n@12.5: ?A So.\n@10.5/0: ?U go, ?T x\n@12.5: ?A So.",
        "@90.5: U summary, U a\n0: A@12.5 1, a Sorry.\n5: ?U@90.5 summary, U a, ?A@12.5 1",
    ],
    "loading.keeps_details": [
        "@20: U b\n2.5: A 2\n9: U c, T x, ?U= b, ?A 2, U c, T= x {tool_call_id=}",
    ],
    "loading.may_be_dropped": [
        "30: U a\n2: C ls {content= Looking. }\n2: A \\n1\n30: U b\n2: A 2\n30: -U= a, -A 1, -U= b, -A 2",
    ],
    "marks._among_marked_triples": [
        "30: U so, A Thus.\n30/0: -U so, -a Thus.\n30: U hi\n2: ?U hi, ?U hi",
    ],
    "marks._kept_times": [
        "30: U b, A 2\n30: U c, a 3, ?U#1= b\n0.4: ?A 2, ?U= c, ?A 3",
        "@10: U a\n2.5: A 1\n@20: U b\n2.5: A 2\n30: ?U#1@10 a, ?A 1, ?U@20 b\n0.15: ?A 2",
    ],
    "pair._gateway_stored_its_answer": [
        ("30: U hi\n30/0: ?U#1 hi, a hello", Origin(newer_gateway=True)),
        ("5: U ok\n2: ?U#2 ok, a Done. {finish_reason=length}", Origin(newer_gateway=True)),
        ("30: U hi, ?U#1 hi, T hello", Origin(newer_gateway=True)),
    ],
    "pair._is_minted": [
        "30: -U hi\n9: U#1 hi {message_uid=a1}\n3: A hello {message_uid=a2}",
    ],
    "pair._sent_in_vain": [
        "@10: U#1 a\n3.2: A 1\n@100.3: U go\n2: ?U#2 go\n@990: U other",
    ],
    "pair.pairs": [
        "30: U#1 a\n2: A 1\n30: U hi\n20: ?U#2 hi",
    ],
    "plan._as_merged": [
        "30: -U hi\n15: U#2 hi\n0.15: U#1 hi",
    ],
    "plan._choose_survivors": [
        "@12.5: U#1 hi\n30: -U hi\n2: -U#1 hi",
        "30: U go\n2: C ls, T x, -T#2 x",
        "30: -U~b [System note: x]\\n\\nhi\n30/0: -U~b [System note: x]\\n\\nhi\n1: U#1 hi",
    ],
    "replay._answered_without_model": [
        "@10.5/0: T x, C ls\n@12.5: A So.\n0.6: A 1\n@10.5/0: ?T x, ?C ls\n@12.5: ?A So.",
    ],
    "replay._proof": [
        "@30.5: U a, A 1\n@20: U b\n2.5: A 2\n@30.5: ?U a, ?A 1, ?U@30.502 b, ?U@20 b, ?A 2, U@30.502 b",
        "9: U c\n2: C ls\n2: A 3, ?U= c, ?C ls\n@50: U b, ?U= c, ?A 3, ?U= b",
    ],
    "restart._stored_by_gateway": [
        "30: U a\n2: A 1, U b\n2: A 2\n0.3/0: ?U a {finish_reason=length}, ?a 1, ?U b, ?a 2",
    ],
    "restart.gateway_copies": [
        "30: U#1 ok\n2: A So.\n9/0: U#2 ok, a So., -U ok, -a So.",
    ],
    "row.from_model": [
        "30: U ok {finish_reason=length}\n2: a So.\n0.01/0: ?U ok, ?a So.",
    ],
    "timeline._paired": [
        "9: U#1 ok\n30: ?U ok\n2: A So.\n0.3/0: -U#1 ok, -a So.",
    ],
    "timeline.bursts": [
        "@30.5: U a\n0.000001: A 1, U@30.502 b, -U@30.5 a, -A 1, -U@30.502 b",
    ],
    "timeline.leaves_no_time": [
        "@90.5/0.000001: U summary, A Understood., U@20 b, A 2\n0.01: A Understood., ?U@20 b, ?A 2",
    ],
    "timeline.live": [
        "30: U hi\n3: U hi, U hi, a Thus., a Truncated.\n0.3: U so\n"
        "2: A Thus., -U so, -A Thus., -U so, -a Thus.",
    ],
    "timeline.survivors": [
        "30: U hi, A Hi., ?U hi, ?A Hi., ?U hi, ?a Hi.\n30: U so\n2: A Thus.\n0.3/0: -U so, -a Thus.",
    ],
    "timeline.without": [
        "30: U hi\n2: A Hi., U hi\n0.6: ?U hi, a Hi.",
    ],
    "timing.BULK_GAP": [
        "30: U [System note: a] b [Ansa]\\n\\nhi\n0.00005: -U hi\n30: U#1 hi",
    ],
    "timing.INSTANT": [
        "30: U hi\n1: -U hi\n0.05: -U hi" + TRIPLED,
    ],
    "timing.TURN_LIMIT": [
        "30/0.000001: U hi\n5000: U#1 hi",
    ],
    "timing._betrays_rewrite": [
        "30: U a, A 1, -U@30.137 hi\n9: U#1 hi\n2: A hello",
    ],
    "timing._extent": [
        "30/0.000001: U hi, A Hi.\n0.05: ?U hi, ?A Hi., M, ?U hi, ?a Hi.",
        "30: U hi, a Hi., -U hi, -a Hi.\n0.3/0: M, U ok, a So., -U ok, -a So." + TRIPLED,
        "0.001: U ok, a So., -U ok, -a So., -U ok\n"
        "30/0.000001: -a So., U ok, a So., -U ok\n@20: -a So." + TRIPLED,
    ],
    "timing._model_answers": [
        "30: U hi\n0.05: ?U@10 hi\n2: ?U hi, ?U hi\n30: U so\n2: A Thus.\n"
        "2: -U so, -A Thus., -U so, -a Thus.",
    ],
    "timing._openings": [
        "@10: U a\n@12.5: A 1\n@10: U 1\n0.05: A 1",
        "@10: U ok\n0.4: A So.\n@10: ?A So., U@10 ok {observed=1}, ?A So.",
    ],
    "timing.measure": [
        "2: A 3\n@50: U b\n2.5: A 2\n@10: U a\n2.5: A 1\n2: ?A 3\n@50: -U b\n2.5: -A 2\n30: U= a, A 1",
        "@10: U a\n2.5: A 1\n@20: U b\n0.004: -U= a, -A 1, -U= b",
    ],
    "timing.parallel_prompts": [
        "30/0: U hi, ?U hi\n2/0: C ls\n1/0: T x, -T x\n2/0: A hello, ?A hello",
    ],
    "triple._agent_answers": [
        TRIPLED + "\n30: U hi\n2: ?U hi, ?U hi, A Hi.",
        "30: U hi\n3: ?U hi, ?U hi\n0.3/0: a Truncated." + TRIPLED,
        "30: U before\n2: A Yes.\n30: U hi\n2: ?U hi, ?U hi, A Hi." + TRIPLED,
    ],
    "triple._bursts": [
        "30: U so\n2: A Thus.\n@12.5: ?U so, ?A Thus., ?U so, ?a Thus.",
        "30: U weather?\n2: C forecast, ?U weather?, ?C forecast\n@20: ?U weather?, ?c forecast",
        "30: U hi\n0.5: A Hi., ?U hi, ?A Hi., U hi\n0.6: a Hi.",
    ],
    "triple._failed_turn": [
        "30: U hi, a Hi.\n2: ?U hi, ?a Hi., ?U hi, ?a Hi.\n0.05: U why\n"
        "2: A Thus., -U why, -A Thus., -U why, -a Thus.",
        "30: U so\n2: A Thus., -U so, -A Thus., -U so, -a Thus.\n30: U hi\n2: ?U hi, ?U hi\n2: A Hi.",
        "30: U hi\n0.6: ?U hi, ?U hi" + TRIPLED,
        "1: U hi, ?U hi\n1: ?U hi, ?U hi, ?U hi" + TRIPLED,
        "30: U#2 hi\n1: ?U hi, ?U hi, U so\n2: A Thus., -U so, -A Thus., -U so, -a Thus.",
        "30: U hi\n0.05: ?U hi\n2: ?U hi, ?U hi" + TRIPLED,
        "30: U before\n2: A Yes.\n30: U hi\n2: ?U hi\n0.15: ?U hi" + TRIPLED,
    ],
    "triple._is_signed": [
        "30: U hi, A Hi., ?U hi, ?A Hi., U ok, A So., ?U ok, ?A So., ?U ok, ?a So.",
    ],
    "triple._proof": [
        "30/0.000001: U hi, a Hi.\n0.001: U ok, a So., ?U ok, ?a So., ?U ok, ?a So." + TRIPLED,
        "30: A Hi., U hi, A Hi., ?U hi, ?A Hi., ?U hi, ?a Hi., U so\n"
        "2: A Thus., -U so, -A Thus., -U so, -a Thus.",
    ],
    "triple._rewritten_blocks": [
        "30: U hi, ?U hi, M, U other" + TRIPLED,
        "30: U hi, A Hi.\n0.3/0: M, ?U hi, ?a Hi., M, ?U hi, ?a Hi.",
        "30: U hi, a Hi., U hi, U Hi., M\n0.2: U hi\n2: A Hey., -U hi, -A Hey., -U hi, -a Hey.",
        "30: U hi, a Hi., ?U hi, ?a Hi., M so\n30: a Hi." + TRIPLED,
        "30/0.000001: U hi, A Hi., ?U hi, ?A Hi., M\n30/0.000001: U hi, U ok",
        "30/0.000001: U hi, A Hi., -U hi, -A Hi., M, -U hi, -a Hi.\n"
        "0.000001/0.000001: U ok, a So., ?U ok, ?A So., ?U ok, ?A So.",
    ],
    "triple._sent_by_retry": [
        "30: a 1, U b\n0.05: U hi\n2: ?U hi, ?U hi" + TRIPLED,
        "30: U a\n0.000001: a 2\n0.05: U hi\n2: ?U hi, ?U hi" + TRIPLED,
    ],
    "triple._shows_the_bug": [
        "30: U hi, a Hi., ?U hi, ?a Hi., ?U hi, ?a Hi., U ok, A So., ?U ok, ?A So., ?U ok, ?a So.",
    ],
    "triple.rewritten_triples": [
        "30/0: A 1\n30/0.000001: U hi, A Hi., ?U hi, ?A Hi., M, ?U hi, ?a Hi.",
    ],
    "turns._same_call": [
        "30: U go\n2: C ls, T x\n2: A So., U go, C pwd, T x, A So., ?U go, ?c pwd, ?T x, ?a So.",
    ],
    "turns.flushed_block": [
        "30: U ok\n2: A Done., -U ok, -A Done., -U ok, -a Done.\n30: U ok\n"
        "2: ?U ok, A Done., ?U ok, ?a Done.",
    ],
    "turns.is_one_turn": [
        "30: U a\n2: A 1\n9: U b\n2: A 2, ?U a, ?A 1, ?U b, ?A 2, ?U a, ?a 1, ?U b, ?a 2",
    ],
    "turns.twin": [
        "@100: U#1 hi {observed=1}",
        "1: U#1 hi, ?U hi",
        "30: U#1 a\n30: -U#1 a\n2: A 1\n@10.5: U hi\n2: ?U#2 hi",
    ],
}
