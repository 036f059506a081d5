"""The data types, checks and file handling that every other package shares."""
