import docstring_parser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tool4py import Toolkit, injected, tool
from tool4py._tool.docstrings import _plain_entries

ENTRIES = {
    "google": "Args:\n    order (str): Which\n        order.\n    user: Who asks.\n    old: Gone.",
    "numpy": "Parameters\n----------\norder : str\n    Which\n    order.\nuser\n    Who asks.",
    "sphinx": ":param order: Which\n    order.\n:type order: str\n:param int user: Who asks.",
    "epydoc": "@param order: Which\n    order.\n@type order: str\n@param user: Who asks.",
}
AFTER = [
    "This cannot be undone.",
    "never call it twice",
    "WARNING: this cannot be undone.",
    "Irreversible.",
    "warning: it is slow",
    "https://example.com/refunds",
    "注意：不可撤销。",
    "Note:\n    It is slow.\n\nReturns:\n    The receipt.",
    "Raises:\n    ValueError if it is paid.",
    "Example:\n    >>> refund(order='A')\n    'ok'",
    "Returns\n-------\nstr\n    The receipt.\n\nNotes\n-----\norder matters.",
    ":returns: The receipt.\n:rtype: str\n:raises ValueError: It is paid.",
    ".. warning::\n\n    It is slow.",
]


def read(docstring):
    def refund(order: str, user: int = injected()): ...

    refund.__doc__ = docstring
    [info] = Toolkit([tool(refund)]).describe()
    return info.description, info.parameters["properties"]["order"].get("description")


@pytest.mark.parametrize("style", ENTRIES)
def test_parameter_entries_leave_the_description(style):
    assert read(f"Refund.\n\nIn full.\n\n{ENTRIES[style]}\n") == (
        "Refund.\n\nIn full.",
        "Which order.",
    )


@pytest.mark.parametrize("text", AFTER)
@pytest.mark.parametrize("style", ENTRIES)
def test_all_other_text_stays_wherever_it_is(style, text):
    expected = f"Refund.\n\n{text}", "Which order."
    assert read(f"Refund.\n\n{ENTRIES[style]}\n\n{text}") == expected
    assert read(f"Refund.\n\n{text}\n\n{ENTRIES[style]}") == expected


@pytest.mark.parametrize(
    ("docstring", "after"),
    [
        ("Args:\n    order: Which.\nReturns:\n    It.", "Returns:\n    It."),
        ("Args:\n    order: Which.\n\n    Never twice.", "Never twice."),
        ("Args:\n    order: Which.\n    Note: slow.\n    user: Who.", "Note: slow."),
        ("Args:\n    Note: slow.\n    order: Which.", "Note: slow."),
        ("Args:\n    user: Who.\n\nKeyword Args:\n    order: Which.\n\nSlow.", "Slow."),
        ("Args:\n    order: Which.\n\nAttributes:\n    x: Y.", "Attributes:\n    x: Y."),
        (":param user: Who.\n:raises E: Paid.\n:param order: Which.", ":raises E: Paid."),
        (":param order:\nWhich.\nWarning: slow.", "Warning: slow."),
    ],
)
def test_remarks_among_the_entries_are_kept(docstring, after):
    assert read(f"Refund.\n\n{docstring}") == (f"Refund.\n\n{after}", "Which.")


@pytest.mark.parametrize(
    "docstring",
    [
        "Refund.\n\nArgs:\n    None",
        "Refund.\n\nArgs:\norder: Which.",
        "Refund.\n\nArgs:\n    order: Which of\n    the orders.",
        "Refund.\n\nKeyword Args:\n    order: Which.",
        "Refund an order, as\n:func:`pay` would.",
    ],
)
def test_what_cannot_be_read_as_entries_stays_whole(docstring):
    assert read(docstring) == (docstring, None)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["    ", "    ", "    ", "        ", "  ", ""]),
            st.sampled_from(["a: ", "b: ", "Args: ", "a (int): ", "a:", ""]),
            st.text("ab :(.)", max_size=6),
        ).map("".join),
        max_size=4,
    )
)
def test_plain_entries_are_read_as_docstring_parser_reads_them(lines):
    entries = ["    first: text", *lines]
    if plain := _plain_entries(entries):
        text = "\n".join(["", "Args:", *entries])
        parsed = docstring_parser.parse(text, docstring_parser.DocstringStyle.GOOGLE).params
        assert plain == {p.arg_name: " ".join((p.description or "").split()) for p in parsed}
