import difflib

import pytest

from tool4py import InvalidArguments, SchemaTool, Toolkit, validate
from tool4py._arguments.wording import did_you_mean


def tagged(kind, **properties):
    return {
        "type": "object",
        "properties": {"kind": {"const": kind}, **properties},
        "required": ["kind"],
    }


SCHEMA = {
    "properties": {
        "status": {"type": "string", "enum": ["open", "closed"]},
        "counts": {"type": "array", "items": {"type": "integer", "minimum": 1}},
        "pet": {"oneOf": [tagged("cat"), tagged("dog", age={"type": "integer"})]},
        "note": {"anyOf": [{"type": "string", "maxLength": 2}, {"type": "null"}]},
        "a.b": {"type": "null"},
    },
    "additionalProperties": False,
}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (
            {"status": "opn"},
            'status: expected one of "open", "closed", got "opn". Did you mean "open"?',
        ),
        ({"status": 1}, 'status: expected one of "open", "closed", got 1'),
        ({"counts": [1, 0]}, "counts[1]: expected at least 1, got 0"),
        ({"counts": ["x"]}, 'counts[0]: expected an integer (at least 1), got "x"'),
        ({"pet": {"kind": "dog", "age": []}}, "pet.age: expected an integer, got []"),
        ({"pet": {"kind": "cow"}}, 'pet.kind: expected one of "cat", "dog", got "cow"'),
        ({"pet": {}}, 'pet.kind: missing; this is required, and takes one of "cat", "dog"'),
        ({"note": "abc"}, "note: expected at most 2 character(s), got 3"),
        ({"note": 2.50}, "note: expected a string or null, got 2.5"),
        ({"a.b": 1}, '["a.b"]: expected null, got 1'),
        ('{"counts": [NaN]}', "counts[0]: expected a finite number in a float's range, got NaN"),
    ],
)
def test_a_problem_says_what_was_expected_and_what_was_sent(arguments, said):
    assert list(map(str, validate(SCHEMA, arguments))) == [said]


def test_an_unknown_key_gets_a_suggestion():
    [problem] = validate(SCHEMA, {"staus": "open"})
    assert (problem.path, problem.suggestion) == ("staus", 'Did you mean "status"?')


def test_the_report_is_short_however_much_is_wrong():
    problems = validate(SCHEMA, {f"{n}{'k' * 5000}": "v" * 5000 for n in range(25)})
    report = str(InvalidArguments(problems))
    assert len(problems) == 25
    assert len(report) < 1950
    assert report.count("\n- ") == 10
    assert report.endswith("and 15 more")


def call(schema, arguments):
    return Toolkit([SchemaTool("t", "", schema, dict)]).sync.call("t", arguments)


def test_the_model_reads_what_is_allowed_last_and_is_asked_to_try_again():
    result = call(SCHEMA, {"status": "all", "counts": [0], "note": "abc", "pet": {"kind": "dot"}})
    assert result.text.splitlines()[1:] == [
        '- status: "all" is not allowed. Use one of "open", "closed".',
        "- counts[0]: 0 is not allowed. Use at least 1.",
        '- pet.kind: "dot" is not allowed. Use one of "cat", "dog". Did you mean "dog"?',
        "- note: a length of 3 is not allowed. Use at most 2 character(s).",
        "Call the tool again with corrected arguments.",
    ]
    assert result.error.problems[0].message == 'expected one of "open", "closed", got "all"'


def test_the_models_text_is_short_however_much_is_wrong():
    result = call(SCHEMA, {f"{n}{'k' * 5000}": "v" * 5000 for n in range(25)})
    assert len(result.text) <= 2000


def test_the_search_for_a_hint_is_bounded(monkeypatch):
    compared = []
    set_seq1 = difflib.SequenceMatcher.set_seq1
    monkeypatch.setattr(
        difflib.SequenceMatcher, "set_seq1", lambda self, a: [compared.append(a), set_seq1(self, a)]
    )
    names = [f"product_{n:05}" for n in range(10_000)]
    schema = {"properties": {"skus": {"items": {"enum": names}}}}
    problems = call(schema, {"skus": [f"prodct_{n:05}" for n in range(4711, 4911)]}).error.problems
    assert (len(problems), problems[0].suggestion) == (200, 'Did you mean "product_04711"?')
    assert did_you_mean("produtc_09999", names) == 'Did you mean "product_09999"?'
    assert len(compared) < 1200
