"""Fake worlds and virtual time, for the engine and the adapters alike.

They run under the interpreter that `--python` names, so they are written for Python 3.10.
"""
