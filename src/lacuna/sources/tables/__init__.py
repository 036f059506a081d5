"""Readers of the user's own tables, as people save them or hold them in a data frame.

A file or frame becomes a `Grid` of text, and `header.py` makes that a `Sheet` with named columns.
`Table` and `Events` then decide what each column holds, and build the `Cohort`.
"""
