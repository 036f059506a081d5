"""Commands and terminal output. Only the command's process and a sweep's workers import this."""

import atexit
import gc

# The libraries make a million objects as they are imported. By default, Python would search them
# for garbage many times, and again at exit, which makes a short run half as long again.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
