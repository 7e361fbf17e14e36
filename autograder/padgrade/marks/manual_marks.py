"""Whether what a person entered still stands on what they saw."""

from padgrade.marks.gradebook import Entered
from padgrade.marks.results import Basis, StoredResult

UNKNOWN = Basis(answer=-1, context=None, share=None, points=0)  # it differs from any real one


def compare(then: StoredResult | None, now: StoredResult, entered: dict[str, Entered]) -> None:
    """Record in `now` what each entry was made on, and which of those have since moved.

    An unreadable attempt moves nothing, so the same work after it is not flagged.
    """
    seen = {id: _seen(then, now, id, mark) for id, mark in entered.items() if mark.by_hand}
    now.marked_on = seen
    now.outdated = {
        id: entered[id].by_hand
        for id in seen
        if now.result.ran and _has_moved(seen[id], now.basis(id), entered[id])
    }


def is_stale(stored: StoredResult, id: str, mark: Entered) -> bool:
    """It was found to have moved, and nobody has been back to it."""
    return mark.unconfirmed and stored.outdated.get(id) == mark.by_hand


def _seen(then: StoredResult | None, now: StoredResult, id: str, mark: Entered) -> Basis:
    if then is None:  # all that is left of it is the automatic mark in the gradebook
        basis = now.basis(id)
        is_known = mark.auto is not None and basis.share is not None and basis.points
        return basis._replace(share=(mark.auto or 0) / basis.points) if is_known else basis
    if not then.result.ran or is_stale(then, id, mark):
        return then.marked_on.get(id, UNKNOWN)
    return then.basis(id)


def _has_moved(seen: Basis, now: Basis, mark: Entered) -> bool:
    if seen.answer != now.answer:
        return True
    for then, today in [(seen.context, now.context), (seen.view, now.view)]:
        if None not in (then, today) and then != today:  # an earlier grader may have kept none
            return True
    if mark.manual is not None and seen.points != now.points:
        return True
    is_a_mark = mark.manual is not None or bool(mark.extra)  # a comment is about the answer alone
    if seen.share is None or now.share is None:
        return is_a_mark and seen.share != now.share
    return is_a_mark and abs(seen.share - now.share) > 1e-3
