from tool4py import SchemaTool, Toolkit, validate


def test_every_real_tool_loads(corpus):
    rows = corpus.rows("bfcl-tools.jsonl") + corpus.rows("mcp-tools.jsonl")
    toolkit = Toolkit()
    for n, row in enumerate(rows):
        toolkit.add(
            SchemaTool(row["name"], row["description"], row["parameters"], dict), prefix=f"{n}_"
        )
    assert len(toolkit.schemas("mcp")) == len(rows) == 2567


def test_every_recorded_call_gets_its_recorded_verdict(corpus):
    tools = {row["key"]: row for row in corpus.rows("bfcl-tools.jsonl")}
    rows = corpus.rows("bfcl.jsonl")
    wrong = []
    for row in rows:
        tool = next(tools[key] for key in row["tools"] if tools[key]["name"] == row["call"]["name"])
        if (validate(tool["parameters"], row["call"]["arguments"]) == []) != row["valid"]:
            wrong.append(row["id"])
    assert (len(rows), wrong) == (1911, [])
