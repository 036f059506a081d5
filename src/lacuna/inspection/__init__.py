"""What a cohort is like before any model is fitted: its description, and signs of a leak."""
