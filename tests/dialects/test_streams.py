"""Whatever a gateway does to a stream, the meant call runs once, or nothing runs."""

import itertools
import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.dialects.streams import (
    IN_PIECES,
    STREAMED,
    THIRTY,
    call,
    candidate,
    chunk,
    delta,
    end,
    event,
    item,
    piece,
    run,
    start,
)
from tool4py import assemble, read_calls
from tool4py.extend import read_stop_reason

ONCE = [("purge", 30)]
SEVEN = '{"keep_days": 7}'


@pytest.mark.parametrize("dialect", STREAMED)
@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize(
    ("id", "again", "ran"),
    [
        ("a", THIRTY, ONCE),
        ("a", '{"keep_days":30}', ONCE),
        ("a", "", ONCE),
        ("a", SEVEN, [*ONCE, ("purge", 7)]),
        ("b", THIRTY, ONCE * 2),
    ],
)
def test_a_call_is_a_repeat_only_with_the_same_id_and_arguments(dialect, index, id, again, ran):
    chunks = call(dialect, 0, "a", "purge", THIRTY) + call(dialect, index, id, "purge", again)
    assert run(chunks + end(dialect), dialect) == ran


@pytest.mark.parametrize("dialect", IN_PIECES)
@pytest.mark.parametrize(
    "pieces",
    [
        ["{}", THIRTY],
        ["{}", '{"keep_', 'days": 30}'],
        ["{", "}", "", THIRTY],
        [" { } ", THIRTY, "{}"],
        ["{}" + THIRTY],
        ["null", THIRTY],
        ["{}", "{'keep_days': 30}"],
        ["{", '{"keep_days": 3', '{"keep_days": 30', THIRTY],
        ["{}", '{"keep', THIRTY, THIRTY],
        ['{"keep', '{"keep_days', THIRTY, "", THIRTY],
        ["{'keep_days': 3", "{'keep_days': 30}"],
        ['{"keep_', 'days": 3', "0}", THIRTY],
        ['{"ke', "ep_", THIRTY],
        [THIRTY, THIRTY],
    ],
)
def test_placeholders_and_repeats_among_the_pieces_are_left_out(dialect, pieces):
    assert run(call(dialect, 0, "a", "purge", *pieces) + end(dialect), dialect) == ONCE


@pytest.mark.parametrize("dialect", IN_PIECES)
@pytest.mark.parametrize(
    "pieces",
    [[SEVEN, THIRTY], [SEVEN, '{"keep_days": 3'], ["{}", '{"keep_days": 3'], ['{"other', THIRTY]],
)
def test_arguments_that_have_two_readings_or_no_end_do_not_run(dialect, pieces):
    assert run(call(dialect, 0, "a", "purge", *pieces) + end(dialect), dialect) == []


@pytest.mark.parametrize("dialect", IN_PIECES)
def test_arguments_under_another_index_go_to_the_one_call_that_waits(dialect):
    first, second = start(dialect, 0, "a", "purge"), start(dialect, 1, "b", "purge_logs")
    thirty, seven = piece(dialect, 1, THIRTY), piece(dialect, 2, SEVEN)
    each_its_own = [piece(dialect, 1 + n, letter) for n, letter in enumerate(THIRTY)]
    for chunks, ran in [
        ([first, thirty], ONCE),
        ([first, piece(dialect, 0, "{}"), thirty], ONCE),
        ([first, *each_its_own], ONCE),
        ([first, thirty, second, seven], [*ONCE, ("purge_logs", 7)]),
        ([first, second, seven], []),
        ([first, second, thirty, seven], []),
        ([first, thirty, second], []),
        ([first, piece(dialect, 0, THIRTY), seven], []),
    ]:
        assert run(chunks + end(dialect), dialect) == ran


LOGS = [("purge_logs", 30)]
CHAT = {
    "name in pieces": ([(0, "a", "purge"), (0, None, "_logs"), (0, None, None, THIRTY)], LOGS),
    "name in pieces with the id": ([(0, "a", "purge", ""), (0, "a", "_logs", THIRTY)], LOGS),
    "name in pieces with no ids": ([(0, "", "purge", ""), (0, "", "_logs", THIRTY)], LOGS),
    "name grows": ([(0, "a", "pur"), (0, "a", "purge"), (0, "a", "purge_logs", THIRTY)], LOGS),
    "name again": ([(0, "a", "purge"), (0, "", "_logs"), (0, "a", "purge_logs", THIRTY)], LOGS),
    "name ends late": ([(0, "a", "purge", THIRTY), (0, None, "_logs")], LOGS),
    "name ends late, with the id": ([(0, "a", "purge", THIRTY), (0, "a", "_logs")], []),
    "name after a placeholder": ([(0, "a", "purge", "{}"), (0, None, "_logs", THIRTY)], LOGS),
    "name or tool after it": ([(0, "a", "purge", "{}"), (0, "a", "_logs", THIRTY)], []),
    "name at the next index": ([(0, "a", "purge"), (1, None, "_logs", THIRTY)], []),
    "name after the arguments": ([(0, "a", None, THIRTY), (0, None, "purge")], ONCE),
    "name and id after them": ([(0, None, None, THIRTY), (0, "a", "purge")], ONCE),
    "id and arguments at the next index": ([(0, "a", "purge"), (1, "a", None, THIRTY)], ONCE),
    "header again at the next index": ([(0, "a", "purge"), (1, "a", "purge", THIRTY)], ONCE),
    "name alone at the next index": ([(0, "a", "purge"), (1, None, "purge", THIRTY)], []),
    "header after a placeholder": ([(0, "a", "purge", "{}"), (0, "a", "purge", THIRTY)], ONCE),
    "the same at the next index": ([(0, "a", "purge", "{}"), (1, "a", "purge", THIRTY)], []),
    "the same with no ids": ([(0, "", "purge", "{}"), (0, "", "purge", THIRTY)], []),
    "repeat with no ids": ([(0, "", "purge", THIRTY), (0, "", "purge", THIRTY)], []),
    "repeat without its id": ([(0, "a", "purge", THIRTY), (1, "", "purge", THIRTY)], []),
    "two with no ids": ([(0, "", "purge", THIRTY), (1, "", "purge", THIRTY)], ONCE * 2),
    "a new id in each chunk": (
        [(0, "a", "purge", '{"keep_'), (0, "b", "purge", 'days": '), (0, "c", None, "30}")],
        ONCE,
    ),
    "a new id with the arguments": ([(0, "a", "purge", ""), (0, "b", "purge", THIRTY)], []),
    "headers with growing arguments": (
        [(0, "a", "purge", THIRTY[:n]) for n in range(len(THIRTY) + 1)],
        ONCE,
    ),
    "a batch again with no ids": ([(0, "", "purge", THIRTY), (1, "", "purge", SEVEN)] * 2, []),
    "a batch again without its ids": (
        [
            (0, "a", "purge", THIRTY),
            (1, "b", "purge", SEVEN),
            (2, "", "purge_logs", SEVEN),
            (3, "", "purge", THIRTY),
        ],
        [],
    ),
    "name goes on under a new id": ([(0, "a", "purge", ""), (0, "b", "_logs", THIRTY)], []),
    "name grows under a new id": ([(0, "a", "purge", ""), (0, "b", "purge_logs", THIRTY)], []),
    "name goes on with no ids": ([(0, "", "purge", ""), (1, "", "_logs", THIRTY)], []),
    "name goes on after {}": ([(0, "a", "purge", "{}"), (1, None, "Logs", THIRTY)], []),
    "name ends at the next index": ([(0, "a", "purge", THIRTY), (1, None, "_logs")], []),
    "an empty last chunk with a new id": ([(0, "a", "purge", THIRTY), (0, "b", "purge", "")], []),
    "a blank with a new id": (
        [(0, "a", "purge", '{"keep_days":'), (0, "b", "purge", " "), (0, "c", "purge", "30}")],
        ONCE,
    ),
    "an inner object with a new id": (
        [(0, "a", "purge", '{"unless": '), (0, "b", "purge", SEVEN), (0, "c", "purge", "}")],
        [],
    ),
    "an inner object at the next index": (
        [(0, "a", "purge", '{"unless": '), (1, "a", "purge", SEVEN), (2, "a", "purge", "}")],
        [],
    ),
    "the header and a new index in each chunk": (
        [(index, "a", "purge", letter) for index, letter in enumerate(THIRTY)],
        ONCE,
    ),
    "two tools at one index": (
        [(0, "a", "purge", "{}"), (0, "b", "purge_logs", THIRTY)],
        [("purge", 0), *LOGS],
    ),
    "no arguments": ([(0, "a", "purge", ""), (1, "b", "purge", "{}")], [("purge", 0)] * 2),
}


@pytest.mark.parametrize("habit", CHAT)
def test_a_chat_servers_habit(habit):
    deltas, ran = CHAT[habit]
    assert run([*itertools.starmap(delta, deltas), *end("openai")], "openai") == ran


def test_a_whole_message_beside_the_deltas_is_no_second_call():
    whole = {"id": "a", "function": {"name": "purge", "arguments": THIRTY}}
    last = {"choices": [{"message": {"tool_calls": [whole]}, "finish_reason": "stop"}]}
    assert run([last], "openai") == ONCE
    for id in "a", "b", None:
        assert run([delta(0, id, "purge", THIRTY), last], "openai") == ONCE
        assert run([delta(0, id, "purge", SEVEN), last], "openai") == []
        assert run([delta(0, id, "purge", ""), last], "openai") == ONCE
    assert run([delta(0, "b", "purge_logs", THIRTY), last], "openai") == []


@pytest.mark.parametrize("dialect", STREAMED)
def test_a_name_that_goes_on_in_a_second_block_runs_nothing(dialect):
    chunks = call(dialect, 0, "a", "purge", "{}") + call(dialect, 1, "a", "_logs", THIRTY)
    assert run(chunks + end(dialect), dialect) == []


def test_the_done_marker_ends_a_stream_that_has_no_reason_unless_a_call_has_nothing():
    assert run([delta(0, "a", "purge", THIRTY), "[DONE]"], "openai") == ONCE
    assert run([delta(0, "a", "purge", THIRTY)], "openai") == []
    assert run([delta(0, "a", "purge", ""), "[DONE]"], "openai") == []
    assert run([chunk("stop"), delta(0, "a", "purge", "")], "openai") == []


def test_a_good_reason_does_not_hide_a_bad_one():
    for reasons in itertools.permutations(["stop", "length", "abort"]):
        assert read_stop_reason(assemble(map(chunk, reasons), "openai"), "openai") == "abort"


def added(arguments=""):
    return event("output_item.added", item=item(arguments, status="in_progress"))


def deltas(text):
    return event("function_call_arguments.delta", item_id="fc_a", delta=text)


def arguments_done(text):
    return event("function_call_arguments.done", item_id="fc_a", arguments=text)


def done(arguments, **more):
    return event("output_item.done", item=item(arguments, **more))


def completed(*output):
    return event("completed", response={"status": "completed", "output": list(output)})


RESPONSES = {
    "only in the deltas": ([added(), deltas(THIRTY), done(""), completed(item("{}"))], ONCE),
    "only when added": ([added(THIRTY), done(""), completed()], ONCE),
    "only in arguments.done": ([added(), arguments_done(THIRTY), done("{}"), completed()], ONCE),
    "only in the last event": ([added(), done(""), completed(item(THIRTY))], ONCE),
    "nothing but the last event": ([completed(item(THIRTY))], ONCE),
    "nothing but the item": ([done(THIRTY), completed()], ONCE),
    "deltas before the item": ([deltas(THIRTY), done(""), completed()], ONCE),
    "no end to the item": ([added(), deltas(THIRTY), completed()], ONCE),
    "no end and no arguments": ([added(), completed()], []),
    "a delta is lost": ([added(), deltas('{"keep'), done(THIRTY), completed()], ONCE),
    "the deltas are cut": ([added(), deltas('{"keep_days": 3'), done("{}"), completed()], []),
    "deltas and item differ": ([added(), deltas(THIRTY), done(SEVEN), completed()], []),
    "item and list differ": ([done(THIRTY), completed(item(SEVEN))], []),
    "done twice": ([added(), done(THIRTY), done(THIRTY), completed(item(THIRTY))], ONCE),
    "listed twice": ([done(THIRTY), completed(item(THIRTY), item(THIRTY))], ONCE),
    "listed under a new id": ([done(THIRTY), completed(item(THIRTY, id="b"))], ONCE),
    "done under a new id": ([added(), deltas(THIRTY), done("", id="b"), completed()], ONCE),
    "done under a new id and index": (
        [added(), deltas(THIRTY), {**done("", id="b"), "output_index": 1}, completed()],
        ONCE,
    ),
    "the name grows": ([added(), done(THIRTY, name="purge_logs"), completed()], LOGS),
    "the name changes": ([added(), done(THIRTY, name="other"), completed()], []),
    "an incomplete item": ([done(THIRTY, status="incomplete"), completed(item(THIRTY))], []),
}


@pytest.mark.parametrize("habit", RESPONSES)
def test_a_responses_servers_habit(habit):
    events, ran = RESPONSES[habit]
    assert run(events, "openai-responses") == ran


def gemini(**sent):
    return candidate({"functionCall": sent})


def value(path, **kind):
    return {"jsonPath": path, **kind}


def test_geminis_repeats_and_placeholders():
    whole = {"functionCall": {"name": "purge", "args": {"keep_days": 30}}}
    other = {"functionCall": {"name": "purge_logs"}}
    signed = candidate({**whole, "thoughtSignature": "c2ln"})
    real = {"args": {"keep_days": 30}}
    for chunks, ran in [
        ([signed, signed], ONCE),
        ([signed, candidate(whole)], ONCE * 2),
        ([candidate(whole), candidate(whole, other)], []),
        ([gemini(id="a", name="purge", args={}), gemini(id="a", name="purge", **real)], ONCE),
        ([gemini(name="purge", args={}), gemini(**real)], ONCE),
    ]:
        assert run(chunks + end("gemini"), "gemini") == ran


def test_geminis_partial_arguments_are_put_in_their_places():
    values = [
        value("$.days", numberValue=30.0),
        value("$.to[0].name", stringValue="A", willContinue=True),
        value("$.to[0].name", stringValue="na"),
        value("$.to[1]['a.b']", boolValue=False),
        value("$.note", nullValue="NULL_VALUE"),
    ]
    chunks = [gemini(name="f", willContinue=True)]
    chunks += [gemini(partialArgs=[each], willContinue=True) for each in values]
    [read] = read_calls(assemble([*chunks, gemini(), *end("gemini")], "gemini"), "gemini")
    assert not read.truncated
    assert read.arguments == {"days": 30, "to": [{"name": "Ana"}, {"a.b": False}], "note": None}
    for wrong in [], [gemini(partialArgs=[value(path, numberValue=1)]) for path in ["$.to[5]"]]:
        [read] = read_calls(assemble(chunks + wrong + end("gemini"), "gemini"), "gemini")
        assert read.truncated


@pytest.mark.parametrize(
    ("dialect", "error"),
    [
        ("openai", {"error": {"message": "broke"}}),
        ("openai-responses", {"type": "error", "message": "broke"}),
        ("openai-responses", event("failed", response={})),
        ("anthropic", {"type": "error", "error": {"message": "broke"}}),
        ("gemini", {"error": {"message": "broke"}}),
        ("bedrock", {"modelStreamErrorException": {"message": "broke"}}),
    ],
)
def test_nothing_runs_after_an_error_in_the_stream(dialect, error):
    chunks = call(dialect, 0, "a", "purge", THIRTY)
    assert run([*chunks, error, *end(dialect)], dialect) == []
    assert run([*chunks, *end(dialect), error], dialect) == []


@pytest.mark.parametrize(
    ("dialect", "again"),
    [
        ("openai-responses", event("created", response={})),
        ("anthropic", {"type": "message_start", "message": {}}),
        ("bedrock", {"messageStart": {"role": "assistant"}}),
    ],
)
def test_nothing_runs_from_a_stream_that_begins_again(dialect, again):
    first, second = (call(dialect, 0, id, "purge", THIRTY) for id in "ab")
    assert run([again, *first, again, *second, *end(dialect)], dialect) == []


def test_a_call_that_anthropic_withdraws_or_whose_model_then_refused_does_not_run():
    fallback = {"type": "content_block_start", "index": 1, "content_block": {"type": "fallback"}}
    withdrawn = {"type": "content_block_stop", "index": 0, "incomplete": True}
    after = call("anthropic", 2, "b", "purge", THIRTY) + end("anthropic")
    first = start("anthropic", 0, "a", "purge")
    assert run([first, withdrawn, *after], "anthropic") == ONCE
    assert run([first, piece("anthropic", 0, SEVEN), fallback, *after], "anthropic") == ONCE


texts = st.text(st.sampled_from('ab {}[]":,\\é😀\n'), max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | texts,
    lambda each: st.lists(each, max_size=2) | st.dictionaries(st.sampled_from("ab"), each),
    max_leaves=4,
)
meant_calls = st.lists(
    st.tuples(st.sampled_from(["purge", "purge_logs"]), st.dictionaries(texts, values, max_size=2)),
    min_size=1,
    max_size=3,
)


def read(chunks, dialect):
    calls = read_calls(assemble(chunks, dialect), dialect)
    return [
        (c.id, c.name, json.loads(c.arguments) if isinstance(c.arguments, str) else c.arguments)
        for c in calls
        if not c.truncated
    ]


@pytest.mark.parametrize("dialect", STREAMED)
@given(meant=meant_calls, data=st.data())
def test_any_split_gives_the_same_calls_and_a_cut_gives_no_other(dialect, meant, data):
    streams = []
    for index, (name, arguments) in enumerate(meant):
        text = json.dumps(arguments, ensure_ascii=data.draw(st.booleans()))
        cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=8)))
        pieces = [text[a:b] for a, b in itertools.pairwise([0, *cuts, len(text)])]
        streams.append(call(dialect, index, f"id{index}", name, *pieces))
    # The calls begin in order, and their pieces are then mixed.
    chunks = [each.pop(0) for each in streams] if data.draw(st.booleans()) else []
    while unfinished := [each for each in streams if each]:
        each = data.draw(st.sampled_from(unfinished)) if chunks[len(meant) - 1 :] else unfinished[0]
        chunks.append(each.pop(0))
    expected = [(f"id{index}", *each) for index, each in enumerate(meant)]
    assert sorted(read(chunks + end(dialect), dialect), key=str) == expected
    for length in range(len(chunks) + 1):
        assert read(chunks[:length], dialect) == []
        at_the_limit = assemble(chunks[:length] + end(dialect, "max_tokens"), dialect)
        for each in read_calls(at_the_limit, dialect):
            sent = each.arguments
            if not each.truncated and not (isinstance(sent, str) and is_cut(sent)):
                parsed = json.loads(sent) if isinstance(sent, str) else sent
                assert (each.id, each.name, parsed) in expected


def is_cut(text):
    try:
        json.loads(text)
    except ValueError:
        return True
    return False


@pytest.mark.parametrize("dialect", IN_PIECES)
def test_a_number_that_no_type_holds_is_left_for_the_toolkit_to_refuse(dialect):
    chunks = call(dialect, 0, "a", "purge", '{"keep_days": 1e99999999999999999999999}')
    assert run(chunks + end(dialect), dialect) == []


@pytest.mark.parametrize(
    ("dialect", "empty"),
    [
        ("openai", {"choices": [None]}),
        ("openai", chunk(tool_calls=[None])),
        ("openai-responses", event("output_item.added", item=None)),
        ("openai-responses", event("output_item.done")),
        ("anthropic", {"type": "content_block_start", "index": 0}),
        ("anthropic", {"type": "content_block_delta", "index": 0, "delta": None}),
    ],
)
def test_an_event_with_nothing_in_it_is_skipped(dialect, empty):
    assert run([empty, *call(dialect, 0, "a", "purge", THIRTY), *end(dialect)], dialect) == ONCE


def large_stream(kind):
    pieces = ['{"code": "', *['\\"f}'] * 10_000, '", "rows": [{}', *[",{}"] * 10_000, "]}"]
    header = delta(0, "a", "purge", "")
    if kind == "an index for each piece":
        return [header, *(delta(n, arguments=text) for n, text in enumerate(pieces))]
    if kind == "an id for each piece":
        return [header, *(delta(0, f"id{n}", arguments=text) for n, text in enumerate(pieces))]
    calls = [
        (delta(2 * n, f"id{n}", "purge"), delta(2 * n + 1, arguments=THIRTY)) for n in range(5000)
    ]
    return list(itertools.chain(*calls))


@pytest.mark.parametrize(
    ("kind", "count"),
    [("an index for each piece", 1), ("an id for each piece", 1), ("many calls", 5000)],
)
def test_a_large_stream_in_odd_pieces_takes_linear_time(kind, count):
    chunks = large_stream(kind) + end("openai")
    started = time.process_time()
    assert len(read(chunks, "openai")) == count
    assert time.process_time() - started < 10
