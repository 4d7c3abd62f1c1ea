"""`kubectl accelslice`, as the node's real kubectl finds and runs it."""

import os
import re
import subprocess

from commands import TIMEOUT_SECONDS
from plugin import BIN_DIR


class KubectlPlugin:
    def __init__(self, cluster, *flags):
        self._command = cluster.on_node("kubectl", "accelslice", *flags)

    def start(self, *arguments, **variables):
        environment = os.environ | {"PATH": f"{BIN_DIR.resolve()}:{os.environ['PATH']}"} | variables
        return subprocess.Popen([*self._command, *arguments], env=environment, text=True,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, start_new_session=True)

    def _run(self, arguments, exit_status):
        process = self.start(*arguments)
        output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
        assert process.returncode == exit_status, output + errors
        return output, errors

    def run(self, *arguments):
        output, errors = self._run(arguments, 0)
        assert output == "" or errors == ""
        return output

    def refusal(self, *arguments, exit_status=1):
        """All that a command which must fail prints."""
        return "".join(self._run(arguments, exit_status))

    def table(self, *arguments):
        """Each row, as its cells by their headings."""
        lines = [re.split(" {2,}", line) for line in self.run(*arguments).splitlines()]
        return [dict(zip(lines[0], line)) for line in lines[1:]]
