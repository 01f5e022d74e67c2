"""A real server, through its own document."""

import json
import shutil
import urllib.request

import pytest

from tests.servers import Gitea
from tool4py import Toolkit
from tool4py.openapi import load_api


@pytest.fixture
def gitea(needs):
    needs(shutil.which("gitea"), "Gitea is not installed")
    with Gitea() as server:
        yield server


def test_a_repository_an_issue_and_an_attachment(gitea):
    with urllib.request.urlopen(f"{gitea.url}/swagger.v1.json") as response:
        document = json.load(response)
    credentials = {"AuthorizationHeaderToken": f"token {gitea.token}"}
    toolkit = Toolkit(load_api(document, base_url=f"{gitea.url}/api/v1", credentials=credentials))
    repo = {"owner": "ana", "repo": "shop"}

    def read(name, **arguments):
        result = toolkit.sync.call(name, arguments)
        assert result.ok, result.text
        return result

    def approve(name, **arguments):
        result = toolkit.sync.approve(toolkit.sync.call(name, arguments).suspension.ticket)
        assert result.ok, result.text
        return result.data

    waiting = toolkit.sync.call("createCurrentUserRepo", {"name": "shop"}).suspension
    assert read("userCurrentListRepos").data == []
    toolkit.sync.approve(waiting.ticket)
    assert [each["name"] for each in read("userCurrentListRepos").data] == ["shop"]

    index = approve("issueCreateIssue", **repo, title="Café & co")["number"]
    issues = read("issueListIssues", **repo, state="open")
    assert [each["title"] for each in issues.data] == ["Café & co"]
    assert "x-total-count: 1\n" in issues.text

    file = {"filename": "résumé.txt", "content": "é\n"}
    approve("issueCreateIssueAttachment", **repo, index=index, attachment=file)
    [attached] = read("issueListIssueAttachments", **repo, index=index).data
    assert (attached["name"], attached["size"]) == ("résumé.txt", 3)

    # Gitea ignores a filter that it does not know, and would answer with the open issue.
    misspelt = toolkit.sync.call("issueListIssues", repo | {"stat": "closed"})
    assert misspelt.error.code == "invalid_arguments"
    assert 'Did you mean "state"?' in misspelt.text
