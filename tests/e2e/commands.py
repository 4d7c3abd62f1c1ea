"""Running other programs."""

import subprocess

from waiting import SLOWDOWN

# Longer than kube-node's own waits, which say what they were waiting for.
TIMEOUT_SECONDS = 400 * SLOWDOWN


def run(*command, stdin=""):
    """Returns the command's output. Failure is an AssertionError, so `eventually` tries again."""
    result = subprocess.run(command, input=stdin, capture_output=True, text=True,
                            timeout=TIMEOUT_SECONDS)
    assert result.returncode == 0, f"{' '.join(map(str, command))}: {result.stderr}"
    return result.stdout
