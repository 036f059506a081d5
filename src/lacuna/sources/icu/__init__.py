"""The public ICU databases, streamed from their publishers' files."""
