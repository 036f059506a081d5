"""Copies runs' folders to MLflow, and finds them there. No other package imports MLflow."""

import os

# MLflow reads this when it is first imported, and the UI's process inherits it.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
# About 30 s, enough for a restart. MLflow's own 7 take four minutes to say that a server is gone.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "4")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")  # it logs each error that it raises
