import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.search import add, first_definitions, recall
from tool4py import SchemaTool, Skill, Toolkit


def raw(name, description, **properties):
    return SchemaTool(name, description, {"properties": properties}, lambda _: name)


TOOLS = [
    raw("getWeather", "查询城市的天气预报"),
    raw("send_mail", "发送电子邮件", to={"description": "The recipient"}),
    raw("convert", "Converts money", into={"enum": ["yen", "złoty"]}),
    raw("it", "Opens a GitHub café"),
]
TOOLKIT = Toolkit(TOOLS)


def names(tools):
    return [tool.name for tool in tools]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("What is the weather?", "getWeather"),
        ("北京明天天气怎么样？", "getWeather"),
        ("给他发邮件", "send_mail"),
        ("recipients", "send_mail"),
        ("converting", "convert"),
        ('NOT "yen* OR (name:', "convert"),
        ("github", "it"),
        ("cafe", "it"),
        ("it", "it"),
    ],
)
def test_search_ranks_the_best_match_first(query, best):
    assert names(TOOLKIT.search(query, limit=1)) == [best]


@given(st.text(st.characters()))
def test_a_query_is_only_text(query):
    assert set(names(TOOLKIT.search(query))) <= set(names(TOOLS))


def test_a_deferred_tool_is_listed_once_found_and_only_in_that_fork():
    toolkit = Toolkit(meta_tools=True, max_output=None)
    toolkit.add(TOOLS[0], deferred=True)
    toolkit.add(
        Skill("Off", "", [raw("storms", "Weather")]), active=False, locked=True, deferred=True
    )
    fork = toolkit.fork()
    found = json.loads(fork.sync.call("search_tools", {"query": "weather"}).text)
    assert [tool["name"] for tool in found] == ["getWeather"] == list(fork.active)
    assert names(fork.tools()) == ["search_tools", "getWeather"]
    assert names(toolkit.tools()) == ["search_tools"]
    toolkit.activate(*fork.active)
    fork.remove("getWeather")
    assert (names(toolkit.search("weather")), fork.search("weather")) == (["getWeather"], [])
    assert "getWeather" in names(toolkit.tools())


def test_search_finds_the_right_tool_for_most_real_questions(corpus):
    toolkit = Toolkit()
    for row in first_definitions():
        add(toolkit, row)
    assert len(toolkit.tools()) == 1096
    assert recall(toolkit) >= 0.86
