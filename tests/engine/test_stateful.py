"""Random results, crashes between any two writes, two writers, policy changes and requests.

The oracle shares no code with the gates: it knows what each Job really reported, and keeps its own stack
of live models.
"""

import math
from contextlib import suppress
from fractions import Fraction
from itertools import count

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from dogma.ledger.events import Judged, RolledBack
from dogma.loop.runner import Failure
from dogma_protocol.errors import DogmaError
from tests.support.memory_store import Crash
from tests.support.world import World, register, scores

FLAWS = ["probe", "attention", "nan", "crash"]
OUTCOMES = st.tuples(st.integers(-3, 12), st.sampled_from([None] * 10 + FLAWS))
CONTRACTS = [{}, {"name": "margin", "extends": "dogma-recursive-v2", "minImprovement": 0.05}]


class Loop(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World()
        self.world.cycle.update(rounds=10**6, parallelism=2)
        register(self.world.store, "other:1", held_out="other")
        self.writers = [self.world.writer(), self.world.writer()]
        self.level = 900  # Perplexities drift down, so that promotions keep happening.
        self.reported = {}  # By challenge Job: perplexity, flaw, and the Job itself.
        self.stack, self.withdrawn, self.approved = [], set(), set()
        self.rollbacks_asked = set()
        self.latest_score, self.read = {}, 0
        self.trainings = set()

    def reconcile(self, writer):
        with suppress(DogmaError):  # The guard against a policy that keeps changing.
            list(self.writers[writer].reconcile(self.world.specs))

    def finish(self, task, outcome):
        gain, flaw = outcome
        world = self.world
        if task.job.stage == "challenge":
            value = max(self.level - gain, 100) / 100
            self.level -= max(gain, 0) * (flaw is None)
            result = scores(
                math.nan if flaw == "nan" else value, failing=["self-critique"] * (flaw == "probe")
            )
            result["architecture"]["attention"] = flaw == "attention"
            world.scores[task.subject] = Failure("Crashed", "") if flaw == "crash" else result
            self.reported[task.id] = (Fraction(str(value)), flaw, task.job)
        elif task.job.stage == "train":
            assert task.subject not in self.trainings, "a finished training was repeated"
            self.trainings.add(task.subject)
        world.finish(task)

    @rule(
        writer=st.integers(0, 1),
        outcomes=st.lists(st.tuples(st.integers(0, 9), OUTCOMES), min_size=1, max_size=6),
    )
    def work(self, writer, outcomes):
        for choice, outcome in outcomes:
            self.reconcile(writer)
            if running := self.world.runner.running:
                self.finish(running[choice % len(running)], outcome)

    @rule(writer=st.integers(0, 1), writes=st.integers(0, 5))
    def crash_between_two_writes(self, writer, writes):
        counter = count()

        def crash(key):
            if next(counter) == writes:
                raise Crash

        self.world.store.before_write = crash
        with suppress(Crash):
            self.reconcile(writer)
        self.world.store.before_write = lambda key: None
        self.writers[writer] = self.world.writer()

    @rule(writes=st.integers(0, 3), roll_back=st.booleans())
    def let_the_other_writer_in_between_two_writes(self, writes, roll_back):
        counter = count()

        def interleave(key):
            if next(counter) == writes:
                self.reconcile(1)
                if roll_back:
                    self.ask("rollback", direct=True, choice=0)

        self.world.store.before_write = interleave
        self.reconcile(0)
        self.world.store.before_write = lambda key: None

    @rule(
        contract=st.sampled_from(CONTRACTS),
        held_out=st.sampled_from(["data:1", "other:1"]),
        manual=st.booleans(),
    )
    def change_policy(self, contract, held_out, manual):
        self.world.pointer.update(
            contract=contract, heldOut=held_out, approval="Manual" if manual else "Automatic"
        )

    @rule(
        action=st.sampled_from(["rollback", "release", "approve", "approve"]),
        direct=st.booleans(),
        choice=st.integers(0, 9),
    )
    def ask(self, action, direct, choice):
        state = self.world.state
        if action == "approve" and not state.held:
            return
        candidate = state.held[choice % len(state.held)].model.candidate if action == "approve" else None
        self.approved.add((candidate, state.revision, state.policy and state.policy.digest))
        self.rollbacks_asked |= {state.revision} if action == "rollback" else set()
        if direct:
            with suppress(DogmaError):
                self.world.request(action, candidate)
        else:
            self.world.pointer["request"] = {
                "action": action,
                "revision": state.revision,
                "candidate": candidate,
            }

    @precondition(lambda self: self.world.runner.running)
    @rule()
    def lose_every_job(self):
        self.world.runner.cancel_others(())
        self.world.cycle["seed"] = self.world.cycle.get("seed", 1) + 1  # Also ends a stall.

    @invariant()
    def the_live_model_changes_only_as_it_may(self):
        ledger = self.world.ledger()
        for number in range(self.read + 1, ledger.entries.newest() + 1):
            entry = ledger.read(number)[0]
            before, event = ledger.read(number - 1)[0].state if number > 1 else None, entry.event
            if event.type in ("verdict", "rescore"):
                self.latest_score[event.candidate] = (
                    event.assessment and event.assessment.evidence.challenge.job
                )
            if isinstance(event, Judged) and event.phase == "Promoted":
                self.check_promotion(event, before)
                self.stack.append(event.candidate)
            elif isinstance(event, RolledBack):
                assert before.revision in self.rollbacks_asked
                self.withdrawn.add(self.stack.pop())
            elif event.type == "proposal" and event.proposal.parent:
                assert event.proposal.parent.candidate not in self.withdrawn
            promotions = [
                promotion.model.candidate
                for promotion in (entry.state.previous, entry.state.live)
                if promotion
            ]
            assert promotions == self.stack[-2:]
            assert not self.withdrawn & {elite.candidate for elite in entry.state.archive}
            self.read = number

    def check_promotion(self, event, before):
        def score_of(candidate):
            value, flaw, job = self.reported[self.latest_score[candidate]]
            assert job.request["candidate"] == candidate
            assert (job.inputs["heldout"], job.request["contract"]["name"]) == (
                policy.held_out,
                policy.contract.name,
            )
            return value * Fraction(5, 4) + Fraction(3, 2) * (flaw == "probe"), flaw

        policy = before.policy
        mine, flaw = score_of(event.candidate)
        approved = (event.candidate, before.revision, policy.digest) in self.approved
        assert flaw is None
        assert not before.pinned
        assert event.candidate not in self.withdrawn
        assert approved or before.approval == "Automatic"
        if self.stack:
            theirs, their_flaw = (
                score_of(self.stack[-1]) if self.latest_score[self.stack[-1]] else (None, "nan")
            )
            if their_flaw == "nan":
                assert approved
            else:
                assert mine < theirs
                assert theirs - mine >= Fraction(str(policy.contract.min_improvement))

    def teardown(self):
        assert self.world.problems() == []
        SEEN.update(
            promotions=SEEN["promotions"] + len(self.stack), rollbacks=SEEN["rollbacks"] + len(self.withdrawn)
        )


SEEN = {"promotions": 0, "rollbacks": 0}


@pytest.mark.slow
def test_the_live_model_changes_only_through_a_green_verdict_or_a_request():
    Loop.TestCase.settings = settings(
        max_examples=60, stateful_step_count=50, suppress_health_check=list(HealthCheck)
    )
    Loop.TestCase().runTest()
    # Or the test would pass by never getting anywhere.
    assert SEEN["promotions"] > 30
    assert SEEN["rollbacks"] > 3
