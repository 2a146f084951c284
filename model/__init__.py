"""Pure state machines, one per component."""

import schedref.moved  # noqa: F401
