"""Waiting on conditions. A condition is a function that raises AssertionError until it holds."""

import os
import time

# An emulated machine gets that many times longer, and is asked that much less often.
SLOWDOWN = int(os.environ.get("E2E_SLOWDOWN", 1))
# Far more than anything takes, so that a loaded machine is slow and not wrong.
TIMEOUT_SECONDS = 180 * SLOWDOWN
POLL_SECONDS = 0.4 * SLOWDOWN


def eventually(condition):
    """Returns the condition's result once it holds; raises its last complaint if it never does."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        try:
            return condition()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(POLL_SECONDS)


def throughout(seconds, condition):
    """Checks that the condition holds now and keeps allocation."""
    deadline = time.monotonic() + seconds
    condition()
    while time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        condition()
