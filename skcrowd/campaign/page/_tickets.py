"""Tell a new undo from one that is sent again, though both ask for "the last answer"."""

import re
import secrets


class Tickets:
    """Each form to undo has a ticket, which is good for one answer.

    `Desk.undo` acts only if it is told rightly how many answers were taken back before. A ticket
    stands for that number, which is fixed when the ticket first comes in, so that it also works in
    a tab that has missed other undos.
    """

    def __init__(self) -> None:
        self._run = secrets.token_hex(8)
        self._redeemed: dict[str, int] = {}

    def issue(self, n_undone: int) -> str:
        """Return a new ticket."""
        return f"{self._run}-{secrets.token_hex(8)}-{n_undone}"

    def redeem(self, ticket: str, n_undone: int) -> int:
        """Return the number that a ticket stands for, given the present one."""
        parts = re.fullmatch("([0-9a-f]{16})-[0-9a-f]{16}-([0-9]{1,15})", ticket)
        if parts is None:
            raise ValueError("The form's ticket is missing or unreadable. Nothing was taken back.")
        if parts[1] != self._run:  # an earlier server may have redeemed it
            return int(parts[2])
        return self._redeemed.setdefault(ticket, n_undone)
