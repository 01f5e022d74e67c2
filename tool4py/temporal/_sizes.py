"""Whether a message fits into one of Temporal's payloads."""

import uuid

import attrs
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.converter import ActivitySerializationContext

from .. import Failure, ToolCall, ToolError
from ..extend import Completed, Outcome, Suspended, failure
from . import _protocol
from ._protocol import ApprovalMessage, CallMessage

# Temporal refuses a payload over 2 MiB. The rest is room for its wrapping.
MAX_BYTES = 2_000_000
# An approved call gains a key, and its context may have changed a little.
_ROOM_FOR_APPROVAL = 2_000
# A codec may call a key service, and none makes a message thirty times as large.
_NEVER_TOO_LARGE = 64_000


@attrs.frozen
class PayloadSizer:
    """Measures messages as a client would send them on a task queue."""

    client: Client
    task_queue: str

    async def size(self, packed: RawValue, activity: str = _protocol.CALL) -> int:
        """The bytes of a message after the client's codec, which a small one is spared."""
        plain = len(packed.payload.data)
        if self.client.data_converter.payload_codec is None or plain <= _NEVER_TOO_LARGE:
            return plain
        context = ActivitySerializationContext(
            namespace=self.client.namespace,
            activity_id=f"tool4py-{uuid.uuid4().hex}",
            activity_type=activity,
            activity_task_queue=self.task_queue,
            workflow_id=None,
            workflow_type=None,
            is_local=False,
        )
        converter = self.client.data_converter.with_context(context)
        assert converter.payload_codec is not None
        encoded = await converter.payload_codec.encode([packed.payload])
        size = sum(each.ByteSize() for each in encoded)
        # External storage may take the encoded payload, which then need not fit.
        return min(plain, size) if converter.external_storage else size

    async def unless_unsendable(
        self, outcome: Outcome, message: CallMessage, activity: str
    ) -> Outcome:
        """The outcome, or a refusal if it asks for an approval that the activity cannot carry."""
        if not isinstance(outcome, Suspended) or outcome.kind != "approval":
            return outcome
        approved = attrs.evolve(message, approval=ApprovalMessage(outcome.data, outcome.requested))
        try:
            await self.check_approved(approved, activity)
        except ToolError as error:
            refusal = Failure(error.code, error.message, error.suggestion)
            return Completed(failure(ToolCall(message.tool), refusal))
        return outcome

    async def check_approved(self, approved: CallMessage, activity: str) -> None:
        """Raise `ToolError` if the activity could not carry a call with its approval."""
        size = await self.size(_protocol.pack_call(approved, activity), activity)
        if size > (limit := MAX_BYTES - _ROOM_FOR_APPROVAL):
            raise ToolError(
                f"The call needs approval, and would then have {size:,} bytes, of which at most "
                f"{limit:,} can be sent, so the tool did not run.",
                code="too_large",
                suggestion="Send less.",
            )
