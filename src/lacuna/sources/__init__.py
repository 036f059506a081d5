"""The sources of patient data. Each one reads a kind of data set into a `Cohort`."""
