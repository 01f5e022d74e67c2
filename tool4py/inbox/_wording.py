"""The words for states, events and times."""

from datetime import UTC, datetime

from .. import Ticket, TicketEvent

STATES = {
    "waiting": "Waiting",
    "outcome_unknown": "Outcome unknown",
    "running": "Running",
    "done": "Done",
    "denied": "Denied",
    "expired": "Expired",
}

_EVENTS = {
    "requested": "Requested",
    "postponed": "Approved{by}, but it could not start",
    "approved": "Approved{by}",
    "denied": "Denied{by}",
    "resumed": "Answered{by}",
    "expired": "Expired",
    "cancelled": "Cancelled",
    "not_started": "The tool could not start",
    "interrupted": "Interrupted",
    "suspended": "Began to wait again",
    "continued": "Continued",
    "finished": "Finished",
    "late_result": "A result came after it was settled",
}
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


def badge(ticket: Ticket) -> tuple[str, str]:
    """A ticket's status in a word or two, and the style for it."""
    if ticket.state == "waiting":
        needs = {"approval": "approval", "external": "a result"}.get(ticket.kind, "an answer")
        return f"Needs {needs}", "waiting"
    if ticket.state == "done" and ticket.result and not ticket.result.ok:
        return "Failed", "denied"
    return STATES[ticket.state], ticket.state


def event_title(event: TicketEvent) -> str:
    by = f" by {event.by}" if event.by else ""
    return _EVENTS.get(event.action, "Changed{by}").format(by=by)


def verdict(ticket: Ticket) -> str:
    """What has become of a ticket that nobody can decide now."""
    by = f" by {ticket.decided_by}" if ticket.decided_by else ""
    if ticket.state == "expired":
        return "Nobody approved this in time, so it did not run."
    if ticket.state == "denied":
        was_unknown = ticket.kind == "outcome_unknown"
        return f"Recorded{by} as not having happened." if was_unknown else f"Denied{by}."
    if ticket.state == "running":
        start = f"Approved{by}. " if ticket.approved_arguments is not None else ""
        return f"{start}It is running, or waits for a request of its own."
    actions = [event.action for event in ticket.history]
    if "cancelled" in actions:
        return "This was cancelled before anybody saw it."
    if "resumed" in actions and ticket.kind == "outcome_unknown":
        return f"Recorded{by} as having happened."
    if "resumed" in actions:
        return f"Answered{by}."
    start = f"Approved{by}. " if ticket.approved_arguments is not None else ""
    return start + ("It is done." if ticket.result and ticket.result.ok else "It failed.")


def too_late(decision: TicketEvent | None) -> str:
    """Why a form was not used, given the decision that came before it."""
    if decision is None:
        return (
            "This request has changed since you opened it, so nothing was done. "
            "Read it again before you decide."
        )
    if decision.action in ("expired", "cancelled"):
        what = "expired" if decision.action == "expired" else "was cancelled"
        return f"This request {what} before your decision arrived, so nothing was done."
    did = "answered" if decision.action == "resumed" else decision.action
    return f"{decision.by or 'Somebody'} has already {did} this, so your decision was not used."


def relative(moment: datetime) -> str:
    """Write a time as ``3 hours ago`` or ``in 2 days``."""
    seconds = (moment - datetime.now(UTC)).total_seconds()
    for unit, size in _UNITS:
        # Up to two of a unit, the next smaller one says it better.
        if (count := int(abs(seconds) // size)) >= (1 if unit == "minute" else 2):
            span = f"{count} {unit}{'s' * (count > 1)}"
            return f"in {span}" if seconds > 0 else f"{span} ago"
    return "in under a minute" if seconds > 2 else "just now"


def absolute(moment: datetime) -> str:
    moment = moment.astimezone(UTC)
    return f"{moment.day} {moment:%b %Y, %H:%M:%S} UTC"
