"""The real engine, audit, trainer and evaluator in one process, which imports torch once."""

import io
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from dogma.loop.runner import Exited
from dogma_corpus.audit import audit
from dogma_evaluator.challenge import challenge
from dogma_protocol import transfer
from dogma_protocol.messages import AuditRequest
from dogma_protocol.workload import Folders
from dogma_trainer.team import Team
from dogma_trainer.training import train
from tests.support.world import World


def _audit(folders):
    data, held_out = folders.inputs / "data", folders.inputs / "heldout"
    folders.report_result(audit(folders.request(AuditRequest), data, held_out, folders.report_progress))


_STAGES = {"audit": _audit, "train": lambda folders: train(folders, Team.alone()), "challenge": challenge}


class RealWorld(World):
    def __init__(self, store, corpus):
        super().__init__()
        self.store, self.stages = store, dict(_STAGES)
        self.pointer["heldOut"] = self.cycle["data"] = corpus
        self.restart()

    def finish(self, task):
        with tempfile.TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()):
            folders = Folders(Path(scratch, "in"), Path(scratch, "out"))
            folders.outputs.mkdir()
            transfer.fetch(self.store, task.job, folders.inputs)
            self.stages[task.job.stage](folders)
            transfer.publish(self.store, task.job, folders.outputs, "1", 0)
        self.runner.endings[task.id] = Exited()
