"""The user's own tables, as people save them."""
