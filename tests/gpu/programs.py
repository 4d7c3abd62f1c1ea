"""Talking to the programs that the tests start."""

import subprocess

from container import run

SLICE_MIB = 4096


def ask_smi(fields, command=("nvidia-smi",)):
    """One row of values for each card."""
    table = run(*command, f"--query-gpu={fields}", "--format=csv,noheader,nounits")
    return [line.split(", ") for line in table.splitlines()]


class Program(subprocess.Popen):
    """Answers a line with a line. It is killed at the end of its `with`."""

    def __init__(self, *command):
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)

    def read(self):
        line = self.stdout.readline()
        assert line, f"it ended with status {self.wait()}"
        return line.split()

    def ask(self, step):
        print(step, file=self.stdin, flush=True)
        return [int(word) for word in self.read()]
