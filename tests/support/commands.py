"""`dogma` with its own handling of failures, but without the start of a process for each command."""

import os
import subprocess
from contextlib import chdir
from unittest import mock

from click.testing import CliRunner

from dogma.cli.main import execute
from dogma.cli.options import CommandLine
from tests.laptop.conftest import Laptop


class InProcess(Laptop):
    def dogma(self, *arguments, exits=0):
        """With `exits=None`, any exit code will do."""
        with (
            chdir(self.folder),
            mock.patch.dict(os.environ, self.env, clear=True),
            CliRunner().isolation() as streams,
        ):
            code = execute("dogma", CommandLine(), list(map(str, arguments)))
            out, errors = (stream.getvalue().decode() for stream in streams[:2])
        assert exits in (None, code), out + errors
        assert "Traceback" not in errors
        assert "unexpectedly" not in errors
        return subprocess.CompletedProcess(arguments, code, out, errors)
