"""What an integration needs beyond `tool4py` itself.

The agent, MCP, Temporal, the adapters, tracing and the built-in tools use nothing else, so whatever
they do, a package of yours can do.

- To run calls elsewhere: `RemoteTool` and `run_remote_call`, with `RemoteRequest`, `Approval`,
  `Dependency`, `dependencies_of`, and the four kinds of `Outcome`.
- To wait for a tool's own calls and go on afterwards: `Continuable`, `SuspendUntil`,
  `CannotContinue`, `inner_fork`, `inner_key` and `results_for_keys`.
- To tell the model about a fork's other tools: `DescribesTools`.
- To let a requester refer to a ticket without having it: `ticket_handle` and `find_ticket`.
- To run inside another framework's pause and resume: `PassThrough` and `ticket_for_key`.
- To say what a tool's data should look like, without promising it: `OutputHint`.
- To hide a tool's own secrets: `declare_secrets` and `redact`.
- To serve a conversation from a new fork at each request: `ConversationState`.
- To work with a toolkit and its results: `find_tool`, `locked_groups`, `fork_for_caller`,
  `success`, `failure`, `truncate`, `keep_ticket` and `CALLER_CANCELLED`.
- To judge how a response ended: `read_stop_reason`, `is_good_stop`, `is_token_limit` and
  `apply_stop_reason`.
- To write a user's text and attachments for a provider: `write_user_message`.
- To cross between threads and event loops: `blocking`, `run_in_thread`, `run_on_asyncio`, `Portal`
  and `AbandonedThreads`.
- For a package's own needs: `require` and `private_output`.
"""

from ._concurrency.background import Portal, run_on_asyncio
from ._concurrency.threads import AbandonedThreads, run_in_thread
from ._dialects import read_stop_reason, write_user_message
from ._dialects.stop_reasons import apply_stop_reason, is_good_stop, is_token_limit
from ._extras import require
from ._stdout import private_output
from ._tool.hidden import Dependency
from ._tool.results import failure, success
from ._toolkit.continuable import Continuable
from ._toolkit.conversation import ConversationState
from ._toolkit.describers import DescribesTools
from ._toolkit.handles import (
    find_ticket,
    inner_key,
    results_for_keys,
    ticket_for_key,
    ticket_handle,
)
from ._toolkit.hooks import PassThrough
from ._toolkit.integration import (
    blocking,
    dependencies_of,
    find_tool,
    fork_for_caller,
    inner_fork,
    locked_groups,
    redact,
    run_remote_call,
    truncate,
)
from ._toolkit.outcomes import Completed, Interrupted, NotStarted, Outcome, Suspended
from ._toolkit.output_hints import OutputHint
from ._toolkit.pipeline.completion import CALLER_CANCELLED
from ._toolkit.pipeline.handover import keep_ticket
from ._toolkit.redaction import declare_secrets
from ._toolkit.remote import Approval, RemoteRequest, RemoteTool
from ._toolkit.waiting import CannotContinue, SuspendUntil

__all__ = [
    "CALLER_CANCELLED",
    "AbandonedThreads",
    "Approval",
    "CannotContinue",
    "Completed",
    "Continuable",
    "ConversationState",
    "Dependency",
    "DescribesTools",
    "Interrupted",
    "NotStarted",
    "Outcome",
    "OutputHint",
    "PassThrough",
    "Portal",
    "RemoteRequest",
    "RemoteTool",
    "SuspendUntil",
    "Suspended",
    "apply_stop_reason",
    "blocking",
    "declare_secrets",
    "dependencies_of",
    "failure",
    "find_ticket",
    "find_tool",
    "fork_for_caller",
    "inner_fork",
    "inner_key",
    "is_good_stop",
    "is_token_limit",
    "keep_ticket",
    "locked_groups",
    "private_output",
    "read_stop_reason",
    "redact",
    "require",
    "results_for_keys",
    "run_in_thread",
    "run_on_asyncio",
    "run_remote_call",
    "success",
    "ticket_for_key",
    "ticket_handle",
    "truncate",
    "write_user_message",
]
