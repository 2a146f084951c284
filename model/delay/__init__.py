"""Holds a scaling decision until it has lasted."""
