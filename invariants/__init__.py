"""Laws, exhaustive search and proofs."""

import schedref.moved  # noqa: F401
