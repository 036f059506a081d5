"""Imputers: scikit-learn transformers that fill the gaps of a table, and multiple imputation."""
