"""Readers of the public ICU databases, which stream their publishers' files."""
