"""Proofs by symbolic execution and Z3."""
