import pytest

from tool4py import Toolkit
from tool4py.openapi import load_api


@pytest.fixture
def api(site):
    """Make a toolkit of a document. Its requests go to `site`, and by default need no approval."""

    def load(document, **settings):
        return Toolkit(
            load_api(document, **{"base_url": site.url, "requires_approval": False} | settings)
        )

    return load


@pytest.fixture
def send(api, site):
    """Call the tool ``op``, and give the request that the server got."""

    def call(document, arguments=None, **settings):
        before = len(site.seen)
        result = api(document, **settings).sync.call("op", arguments or {})
        assert len(site.seen) == before + 1, result.text
        return site.seen[-1]

    return call


@pytest.fixture
def refusal(api, site):
    """Call the tool ``op``, and give the text of its refusal."""

    def call(document, arguments, **settings):
        before = len(site.seen)
        result = api(document, **settings).sync.call("op", arguments)
        assert (result.error.code, len(site.seen)) == ("invalid_arguments", before)
        return result.text

    return call
