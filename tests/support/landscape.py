"""A World whose models score as a formula of their training says, so that a search has something to find."""

import math

from dogma_protocol import jobs
from tests.support.world import World, register, scores, tree


def gain_near_the_best_rate(request, before):
    """A round gains up to a twentieth of what is left above 2, and less the further its rate is from 0.005."""
    miss = math.log(request["hyperparameters"]["learningRate"] / 0.005)
    return before - (before - 2) * 0.05 * request["budget"]["bytes"] / 1e6 * math.exp(-(miss**2) / 4)


class Landscape(World):
    def __init__(self):
        super().__init__()
        self.corpus = register(self.store, "data:2", validation="validation")
        self.pointer["heldOut"] = self.cycle["data"] = "data:2"
        self.cycle["hyperparameters"] = {"learningRate": 0.0003}
        self.learn, self.loss = gain_near_the_best_rate, {}

    def _train(self, task):
        """`trained` and `scores` go by the request's name here, which a trial does not share with its round."""
        request, inputs = task.job.request, task.job.inputs
        result, outputs = super()._train(task)
        checkpoint = tree(self.store, task.id, jobs.home_of(task.id))
        self.loss[checkpoint] = self.learn(request, self.loss.get(inputs.get("parent/checkpoint"), 9))
        return self.trained.get(request["candidate"], result), outputs | {"checkpoint": checkpoint}

    def _challenge(self, task):
        usual = scores(self.loss[task.job.inputs["checkpoint"]])
        return self.scores.get(task.job.request["candidate"], usual), {}

    def run(self, rounds, **settings):
        self.cycle.update(settings, rounds=rounds)
        return self.settle()

    def run_until(self, name):
        """Stops while the training of this name runs."""
        while self.reconcile() and name not in self.running:
            self.finish(self.runner.running[0])

    @property
    def running(self):
        return [task.job.request.get("candidate") for task in self.runner.running]

    @property
    def trials(self):
        """The Jobs that trained them."""
        started = (task.job for task in self.runner.started if task.job.stage == "train")
        return [job for job in started if "-trial-" in job.request["candidate"]]
