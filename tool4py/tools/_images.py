"""Reading and making pictures over an OpenAI-compatible API."""

import base64
import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import attrs

from tool4py import DefinitionError, Image, Text, Tool, ToolError, ToolParam, param
from tool4py.extend import declare_secrets, require

from ._file_root import Root, read_bytes
from ._image_types import image_type

_MAX_REASON = 500
# OpenAI sends these with HTTP 429, like a rate limit, but waiting does not help.
_QUOTA_ERRORS = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "api_key_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
)


class _ImageApi:
    """One server and its key, with the SDK's errors turned into `ToolError`."""

    def __init__(self, base_url: str | None, api_key: str | None, timeout: float) -> None:
        self._sdk = require("openai", "openai")
        self._httpx = require("httpx2", "openai")
        url = urlsplit(base_url or "https://api.openai.com")
        official = (url.scheme, url.hostname) == ("https", "api.openai.com")
        self.key = api_key or (os.environ.get("OPENAI_API_KEY") if official else None)
        if official and not self.key:
            raise DefinitionError("there is no API key; pass api_key, or set OPENAI_API_KEY")
        # Given no key, the SDK would send the one that is meant for its own host.
        key = self.key or "none"
        if not (key.isascii() and key.isprintable()):
            raise DefinitionError("the API key is not one line of ASCII; look for a line break")
        headers = {"Authorization": f"Bearer {key}"}
        if not official:
            headers |= dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], self._sdk.omit)
        self._options = {
            "base_url": base_url or None,
            "api_key": key,
            "default_headers": headers,
            "timeout": timeout,
            # Each try may be billed.
            "max_retries": 0,
        }

    @contextlib.contextmanager
    def client(self, *, repeatable: bool) -> Iterator[Any]:
        """Unless `repeatable`, a request that may have been served is not to be sent again."""
        try:
            with self._sdk.OpenAI(**self._options) as client:
                yield client
        except self._sdk.APIStatusError as error:
            if not repeatable and error.status_code >= 500:
                raise _maybe_billed(f"answered HTTP {error.status_code}") from None
            raise self._status_error(error) from None
        except self._sdk.APIConnectionError as error:
            unsent = isinstance(
                error.__cause__, (self._httpx.ConnectError, self._httpx.ConnectTimeout)
            )
            if not repeatable and not unsent:
                raise _maybe_billed("did not answer") from None
            raise ToolError(
                "The image service did not answer.",
                code="unreachable",
                suggestion="Try again later.",
                retryable=True,
            ) from None

    def _status_error(self, error: Any) -> ToolError:
        message = f"The image service answered HTTP {error.status_code}"
        if error.status_code in (401, 403):
            # These replies quote parts of the key.
            suggestion = "Tell the user to check the API key and its access to the model."
            return ToolError(f"{message}.", code="unauthorized", suggestion=suggestion)
        reason = str(error.body.get("message", "")) if isinstance(error.body, dict) else ""
        message += f": {self._truncate(reason) or 'no reason given'}"
        temporary = error.status_code == 429 or error.status_code >= 500
        if temporary and _is_out_of_quota(error):
            suggestion = "Do not try again. Tell the user to check the account's credit and limits."
            return ToolError(message, code="unavailable", suggestion=suggestion)
        return ToolError(
            message,
            code="unavailable" if temporary else "refused",
            suggestion="Try again later." if temporary else "Change the request, or tell the user.",
            retryable=temporary,
        )

    def _truncate(self, reason: str) -> str:
        """Never stop in the middle of the key: the toolkit redacts it only if it is whole."""
        end = _MAX_REASON
        for match in re.finditer(re.escape(self.key), reason) if self.key else ():
            if match.start() < _MAX_REASON < match.end():
                end = match.end()
        return reason[:end]


def _is_out_of_quota(error: Any) -> bool:
    # DashScope also says insufficient_quota for its limit of tokens a minute.
    if error.request.url.host.endswith(".aliyuncs.com"):
        return False
    return error.code in _QUOTA_ERRORS or error.type in _QUOTA_ERRORS


def _maybe_billed(event: str) -> ToolError:
    return ToolError(
        f"The image service {event}, and the picture may have been made and billed.",
        code="outcome_unknown",
        suggestion="Ask the user before requesting it again.",
    )


class AnalyzeImageParam(ToolParam):
    image: str = param("An http or https URL, or a file's path in the image folder", min_length=1)
    question: str = param("What to find out about the picture", default="Describe this image.")


@attrs.frozen
class ImageAnalysis:
    answer: str
    truncated: bool


class AnalyzeImage(Tool[AnalyzeImageParam]):
    """Have a vision model answer a question about an existing photo, chart, scan or screenshot.
    Use it to describe one or read its text. It is not for PDFs, videos or pictures you can see.
    """

    read_only = True

    def __init__(
        self,
        model: str,
        *,
        root: str | os.PathLike[str] | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        max_bytes: int = 7_000_000,
        timeout: float = 120,
    ) -> None:
        """Set the vision model, and the folder that it may be shown.

        Args:
            model: The server's name for a vision model.
            root: The folder whose images may be uploaded. Without it, only URLs are accepted.
            base_url: Another server that speaks this API. It is never sent the environment's key.
            api_key: The key. For OpenAI's own server, the default is ``OPENAI_API_KEY``.
            max_bytes: The largest file to upload.
            timeout: Seconds that the server may stay silent.

        Raises:
            DefinitionError: The key is missing or malformed, or `root` is not a folder.
            ModuleNotFoundError: The ``openai`` extra is not installed.
        """
        self._api = _ImageApi(base_url, api_key, timeout)
        declare_secrets(self, self._api.key, errors_only=True)
        self._model = model
        self._root = None if root is None else Root(root)
        self._max_bytes = max_bytes

    def execute(self, params: AnalyzeImageParam) -> ImageAnalysis:
        remote = params.image.lower().startswith(("http://", "https://"))
        url = params.image if remote else self._data_url(params.image)
        content = [
            {"type": "image_url", "image_url": {"url": url}},
            {"type": "text", "text": params.question},
        ]
        with self._api.client(repeatable=True) as client:
            reply = client.chat.completions.create(
                model=self._model, messages=[{"role": "user", "content": content}]
            )
        choices = getattr(reply, "choices", None)
        if not choices or not getattr(choices[0].message, "content", None):
            raise ToolError(
                "The vision model gave no answer.",
                code="no_answer",
                suggestion="Ask in other words, or tell the user.",
            )
        return ImageAnalysis(choices[0].message.content, choices[0].finish_reason == "length")

    def _data_url(self, name: str) -> str:
        data = self._read(name)
        if (kind := image_type(data)) is None:
            raise ToolError(
                f"{name} is not a PNG, JPEG, GIF or WebP image.",
                code="not_an_image",
                suggestion="Convert it to one of those.",
            )
        return f"data:{kind};base64,{base64.b64encode(data).decode()}"

    def _read(self, name: str) -> bytes:
        if self._root is None:
            raise ToolError(
                "No image folder is set up, so files cannot be read.",
                code="outside_root",
                suggestion="Give an http or https URL.",
            )
        try:
            with self._root.at(name) as real:
                return read_bytes(real, name, self._max_bytes)
        except ToolError as error:
            # The root's advice names the file tools, and files that are not images.
            suggestion = "Give another path in the image folder or a URL, or ask the user."
            raise ToolError(error.message, code=error.code, suggestion=suggestion) from None


class GenerateImageParam(ToolParam):
    prompt: str = param("What to draw: the subject, its setting and the style", min_length=1)
    size: str | None = param(
        "Width and height in pixels, such as 1024x1024, 1536x1024 or 1024x1536",
        default=None,
        pattern=r"^[0-9]+x[0-9]+$",
    )


class GenerateImage(Tool[GenerateImageParam]):
    """Draw one new picture from a description. Use it for illustrations and mock-ups; each call
    may cost money. Do not use it to chart data, or to find or edit a real photo.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = 300,
    ) -> None:
        """Set the image model.

        Args:
            model: The server's name for an image model.
            base_url: Another server that speaks this API. It is never sent the environment's key.
            api_key: The key. For OpenAI's own server, the default is ``OPENAI_API_KEY``.
            timeout: Seconds that the server may stay silent.

        Raises:
            DefinitionError: The key is missing or malformed.
            ModuleNotFoundError: The ``openai`` extra is not installed.
        """
        self._api = _ImageApi(base_url, api_key, timeout)
        declare_secrets(self, self._api.key, errors_only=True)
        self._model = model

    def execute(self, params: GenerateImageParam) -> Image | Text:
        with self._api.client(repeatable=False) as client:
            size = {"size": params.size} if params.size else {}
            reply = client.images.generate(model=self._model, prompt=params.prompt, **size)
        for picture in getattr(reply, "data", None) or ():
            if picture.b64_json:
                with contextlib.suppress(ValueError):
                    data = base64.b64decode(picture.b64_json)
                    if kind := image_type(data):
                        return Image(data, kind)
            elif picture.url:
                # Fetching it would let that server aim the host's requests.
                return Text(f"The picture is at {picture.url} (the link may expire).")
        raise ToolError(
            "The image service returned no picture.",
            code="no_answer",
            suggestion="Describe it in other words, or tell the user.",
        )
