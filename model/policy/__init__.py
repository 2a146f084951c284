"""Reads a router policy file, and puts each request into a class."""
