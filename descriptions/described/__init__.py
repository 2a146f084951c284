"""What `Pool`, `Queue`, `Balancer` and `Scaler` have in common.

Like them, it needs only Python 3.10's standard library.
"""

from contextlib import ExitStack
from typing import Any
from unittest import mock

__all__ = ["Description"]


class Description:
    """Says how to drive a library. Each case gets a copy, and may keep what it likes on `self`."""

    # The component whose laws judge it, and the `module:attribute` of the class that drives it.
    component: str
    schedref_adapter: str
    # Closed when the case ends.
    _patches: ExitStack | None = None

    def patch(self, owner: Any, name: str, value: Any) -> None:
        """Replaces an attribute of a module, a class or an object until the case ends."""
        if self._patches is None:
            raise RuntimeError("self.patch lasts for one case, so call it in `create`")
        self._patches.enter_context(mock.patch.object(owner, name, value))
