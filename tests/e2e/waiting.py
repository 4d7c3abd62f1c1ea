"""Waiting on conditions. A condition is a function that raises AssertionError until it holds."""

import time

# Far more than anything takes, so that a loaded machine is slow and not wrong.
TIMEOUT_SECONDS = 180
POLL_SECONDS = 0.4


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
