"""A fitted pipeline on its own: saved, loaded, and scoring new patients."""
