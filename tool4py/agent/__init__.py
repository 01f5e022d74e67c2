"""A small agent loop: a model, a toolkit, and conversations that can be saved and resumed."""

from ._agent import Agent
from ._anthropic import Anthropic
from ._model import Completion, Event, Model, Usage
from ._openai_chat import OpenAIChat
from ._openai_responses import OpenAIResponses
from ._reply import Reply
from ._session import Session

__all__ = [
    "Agent",
    "Anthropic",
    "Completion",
    "Event",
    "Model",
    "OpenAIChat",
    "OpenAIResponses",
    "Reply",
    "Session",
    "Usage",
]
