"""Posting to Slack through an incoming webhook."""

import html
from typing import Any

import anyio
import attrs

from tool4py import DefinitionError, Tool, ToolError, ToolParam, param
from tool4py.extend import declare_secrets, require

# Slack cuts a longer text, and still answers "ok".
_MAX_TEXT = 40_000
# Only these are repeated to the model: another body, such as a proxy's, may quote the URL.
_REASONS = {
    "action_prohibited",
    "channel_is_archived",
    "channel_not_found",
    "invalid_payload",
    "invalid_token",
    "no_active_hooks",
    "no_service",
    "no_service_id",
    "no_team",
    "no_text",
    "posting_to_general_channel_denied",
    "rate_limited",
    "rollup_error",
    "team_disabled",
    "user_not_found",
}


class SendSlackParam(ToolParam):
    text: str = param("The message, shown as typed: no formatting and no mentions", min_length=1)


@attrs.frozen
class SentSlack:
    sent: bool


class SendSlack(Tool[SendSlackParam]):
    """Post to the one Slack channel that is set up. Use it when asked to notify the team there.
    It cannot read Slack, choose another channel, write to one person or undo a post.
    """

    requires_approval = True

    def __init__(self, webhook_url: str, *, timeout: float = 30) -> None:
        """Set the channel, by its incoming webhook.

        Args:
            webhook_url: The webhook's URL. It is a secret, since whoever has it can post.
            timeout: Seconds for the whole request.

        Raises:
            DefinitionError: The URL is not a valid http or https URL.
            ModuleNotFoundError: The ``web`` extra is not installed.
        """
        self._httpx = require("httpx2", "web")
        try:
            url = self._httpx.URL(webhook_url)
        except self._httpx.InvalidURL:
            url = None
        if url is None or url.scheme not in ("http", "https") or not url.host:
            raise DefinitionError("webhook_url must be an http or https URL on one line")
        self._url = webhook_url
        declare_secrets(self, webhook_url)
        self._ssl_context = self._httpx.create_ssl_context()
        self._time_limit = timeout

    async def execute(self, params: SendSlackParam) -> SentSlack:
        # Unescaped, <!channel> would notify everyone and <url|label> would disguise a link.
        text = html.escape(params.text, quote=False)
        if len(text) > _MAX_TEXT:
            raise ToolError(
                f"The text is {len(text)} characters once escaped, and Slack takes {_MAX_TEXT}.",
                code="too_large",
                suggestion="Shorten it, or send it in parts.",
            )
        try:
            response = await self._post(
                {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
            )
        except self._httpx.ConnectError:
            raise ToolError(
                "Slack cannot be reached, and nothing was posted.",
                code="unreachable",
                suggestion="Try again later.",
            ) from None
        except (self._httpx.HTTPError, OSError):
            raise ToolError(
                "Slack did not answer, and the message may have been posted.",
                code="outcome_unknown",
                suggestion="Ask the user before sending it again.",
            ) from None
        if not response.is_success:
            raise _status_error(response)
        return SentSlack(sent=True)

    async def _post(self, payload: dict[str, object]) -> Any:
        # A bare transport, because httpx2's client logs each URL.
        with anyio.fail_after(self._time_limit):
            async with self._httpx.AsyncHTTPTransport(verify=self._ssl_context) as transport:
                request = self._httpx.Request("POST", self._url, json=payload)
                response = await transport.handle_async_request(request)
                await response.aread()
        return response


def _status_error(response: Any) -> ToolError:
    reason = f" ({response.text})" if response.text in _REASONS else ""
    message = f"Slack answered HTTP {response.status_code}{reason}."
    if response.status_code == 429:
        wait = response.headers.get("retry-after", "")
        suggestion = f"Try again in {wait} s." if wait.isdecimal() else "Try again later."
        return ToolError(message, code="rate_limited", suggestion=suggestion)
    if response.is_server_error:
        suggestion = "It may have been posted. Ask the user before sending it again."
        return ToolError(message, code="outcome_unknown", suggestion=suggestion)
    return ToolError(message, code="refused", suggestion="Tell the user to check the webhook.")
