"""When rounds happen, and what stops them."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from dogma.api.cycle import CycleSpec
from dogma.loop.runner import Exited, Failure
from dogma.loop.schedules import ticks
from dogma.loop.specs import Applied
from dogma.search import propose
from dogma.status.cycle import STAGNANT_AFTER_REJECTIONS
from dogma.status.pointer import pointer_status
from dogma_protocol import corpora
from dogma_protocol.records import digest_of
from tests.support.world import condition, register, scores

CRASH = Failure("Crashed", "The evaluator exited with code 1.")


def test_a_job_that_fails_or_leaves_no_result_fails_its_candidate_with_the_cause(world):
    world.play(CRASH, Exited())
    assert [world.status(f"evolve-{n}").reason for n in (1, 2)] == ["Crashed", "NoResult"]
    assert (world.live, world.phases()) == (None, ["Failed", "Failed"])


def test_three_failures_in_a_row_stall_the_cycle_until_its_spec_changes(world):
    world.scores = {f"evolve-{n}": CRASH for n in (1, 2, 4, 5, 6)}
    world.cycle["rounds"] = 8
    world.settle()
    assert world.phases() == ["Failed", "Failed", "Promoted", "Failed", "Failed", "Failed"]
    assert (world.report.phase, world.report.reason) == ("Stalled", "RepeatedFailures")
    world.cycle["seed"] = 2
    world.settle()
    assert (len(world.phases()), world.report.phase) == (8, "Complete")


def test_a_schedule_runs_its_rounds_at_each_tick_and_missed_ticks_collapse(world):
    world.cycle.update(schedule="0 2 * * *", timeZone="Asia/Tokyo", rounds=2)
    world.settle()
    assert world.report.next_tick == "2030-01-01T17:00:00Z"
    assert len(world.phases()) == 2
    world.now += timedelta(hours=4, minutes=59, seconds=59)
    world.settle()
    assert (len(world.phases()), world.report.phase) == (2, "Scheduled")
    world.now += timedelta(seconds=1)
    world.settle()
    assert len(world.phases()) == 4
    world.now += timedelta(days=30)
    world.settle()
    assert len(world.phases()) == 6


def test_the_next_tick_ends_a_stall(world):
    world.scores = {f"evolve-{n}": CRASH for n in (1, 2, 3)}
    world.cycle.update(schedule="@hourly", rounds=4)
    assert world.settle().cycles["evolve"].stalled
    world.now += timedelta(hours=1)
    world.settle()
    assert len(world.phases()) == 7


def test_suspending_lets_rounds_in_flight_finish_and_starts_no_more(world):
    world.cycle["rounds"] = 3
    world.settle(stop_at="train")
    world.cycle["suspend"] = True
    world.settle()
    assert (world.phases(), world.report.phase) == (["Promoted"], "Suspended")


def test_a_cycle_that_comes_back_keeps_its_round_numbers_and_its_finished_training(world):
    world.cycle["rounds"] = 2
    world.settle(stop_at="challenge")
    cycle = world.cycles.pop("evolve")
    assert world.settle().candidates["evolve-1"].reason == "OwnerMissing"
    assert world.runner.running == []
    world.cycles["evolve"] = cycle
    world.settle()
    assert world.started("train") == ["evolve-1", "evolve-2"]


def test_a_round_is_cancelled_a_week_after_its_cycle_was_last_found_missing_however_long_it_has_run(world):
    def after(days):
        world.reconcile()
        world.now += timedelta(days=days)
        world.reconcile()
        return world.status("evolve-1").reason

    world.cycle["rounds"] = 1
    world.settle(stop_at="train")
    assert after(30) == "Training"
    cycle = world.cycles.pop("evolve")
    assert after(6) == "Training"
    world.cycles["evolve"] = cycle
    after(1)
    world.cycles.clear()
    assert [after(6), after(2)] == ["Training", "Cancelled"]


def test_overlapping_data_stalls_before_any_training_and_is_audited_once(world):
    world.overlapping.add((world.corpus.train, world.corpus.held_out))
    world.cycle["rounds"] = 3
    world.settle()
    world.restart()
    world.settle()
    assert world.report.reason == "DataOverlaps"
    assert [task.job.stage for task in world.runner.started] == ["audit"]


def test_a_failed_audit_stalls_and_costs_no_round(world):
    world.cycle["rounds"] = 1
    world.reconcile()
    world.runner.endings[world.runner.running[0].id] = Failure("OutOfMemory", "Too big.")
    world.settle()
    assert (world.report.reason, world.phases()) == ("AuditFailed", [])


def test_dna_alone_under_language_probes_is_warned_of_before_training(world):
    sources = [source.replace(kind="dna") for source in world.corpus.sources]
    corpora.register(world.store, "dna", "1", world.corpus.replace(sources=sources))
    world.cycle.update(data="dna:1", rounds=1)
    world.reconcile()
    assert condition(world.report, "DataUnsuitable").reason == "NoTextForProbes"
    assert world.started("train") == []


def test_a_cycle_reports_when_it_has_become_stagnant(world):
    def stagnant():
        return condition(world.report, "Stagnant").status

    world.play(scores(3), *[scores(4)] * (STAGNANT_AFTER_REJECTIONS - 1))
    assert stagnant() == "False"
    world.play(scores(4))
    assert stagnant() == "True"


def test_neither_status_nor_the_cost_of_a_round_grows_with_history(world):
    def measure():
        world.restart()
        before = world.store.reads
        world.play(*[scores(50)] * 3)
        return (
            world.store.reads - before,
            len(pointer_status(world.decision).to_bytes()),
            len(world.state.to_bytes()),
        )

    huge = scores(50, regressions=[{"name": f"case {n}", "passed": True} for n in range(20_000)])
    world.play(scores(3), huge, *[scores(50)] * 13)
    early = measure()
    world.play(*[scores(50)] * 150)
    assert all(late <= 1.05 * before for late, before in zip(measure(), early, strict=True))
    assert len(world.status("evolve-2").to_bytes()) < 5000


def test_a_mended_cycle_leaves_running_training_alone_but_replaces_it_once_it_is_interrupted(world):
    world.cycle.update(rounds=1, budget={"bytes": 10**12})
    world.settle(stop_at="train")
    world.cycle["budget"] = {"bytes": 1000}
    world.reconcile()
    assert [task.subject for task in world.runner.running] == ["evolve-1"]
    world.runner.cancel_others(())
    world.settle()
    assert (world.status("evolve-1").reason, world.live, world.report.phase) == (
        "Cancelled",
        "evolve-2",
        "Complete",
    )


def test_an_interrupted_round_takes_its_cycles_new_placement_and_stays_the_same_job(world):
    world.cycle.update(rounds=1, trainer={"queue": "typo"})
    world.settle(stop_at="train")
    world.cycle["trainer"] = {"queue": "research"}
    world.runner.cancel_others(())
    world.settle()
    first, second = (task for task in world.runner.started if task.job.stage == "train")
    assert (second.id, second.workload.queue, world.live) == (first.id, "research", "evolve-1")


def test_a_corpus_without_the_contracts_suite_stalls_before_any_training(world):
    world.pointer["contract"] = {"name": "dogma-genomic-v1"}
    world.cycle["rounds"] = 1
    assert "no `suite.tasks`" in world.settle().stall.message
    assert world.runner.started == []


def test_starting_many_cycles_looks_at_each_job_once(world):
    world.cycles = {f"c{n}": world.cycle | {"rounds": 1} for n in range(30)}
    world.settle(stop_at="train")
    world.cycles |= {f"d{n}": world.cycles["c0"] for n in range(30)}
    looks, observe = [], world.runner.observe
    world.runner.observe = lambda task: looks.append(task.id) or observe(task)
    world.reconcile()
    assert len(looks) == len(set(looks)) == len(world.runner.running) == 60


@pytest.mark.parametrize("stage", ["train", "challenge"])
@pytest.mark.parametrize(
    "fault",
    [
        *(
            Failure(reason, "For now.")
            for reason in ("TransferFailed", "InputDamaged", "Evicted", "PodFailed")
        ),
        Failure("DiskFull", "For now."),
    ],
    ids=lambda fault: fault.reason,
)
def test_a_fault_of_the_machinery_costs_no_round_and_no_finished_training(world, stage, fault):
    world.cycle["rounds"] = 1
    for _ in range(5):
        world.settle(stop_at=stage)
        world.runner.endings[world.runner.running[0].id] = fault
        world.settle()
        assert (world.report.phase, world.report.reason) == ("Stalled", fault.reason)
        world.runner.cancel_others(())
    world.settle()
    assert (world.phases(), world.report.phase) == (["Promoted"], "Complete")
    assert stage == "train" or world.started("train") == ["evolve-1"]


def test_a_fault_of_the_machinery_costs_no_held_candidate_and_no_lineage(world):
    world.play(scores(3))
    world.pointer["approval"] = "Manual"
    world.play(scores(2))
    sound, world.scores = world.scores, dict.fromkeys(world.scores, Failure("TransferFailed", "For now."))
    world.pointer["evaluator"] = {"env": [{"name": "NEW", "value": "1"}]}
    world.play(scores(4))
    assert (world.decision.stall.reason, len(world.phases())) == ("TransferFailed", 2)
    world.scores = sound
    world.runner.cancel_others(())
    world.settle()
    assert world.phases() == ["Promoted", "Held", "Rejected"]
    assert world.proposal("evolve-3").parent


MENDS = {
    "data": lambda world: register(world.store, "mended:1") and world.cycle.update(data="mended:1"),
    "latest data": lambda world: register(world.store, "data:2"),
    "hyperparameter": lambda world: world.cycle.update(hyperparameters={"dropout": 0.3}),
    "script": lambda world: setattr(world, "script", digest_of(b"mended")),
    "from": lambda world: world.cycle.update({"from": "init"}),
}


@pytest.mark.parametrize("mend", MENDS)
def test_an_interrupted_round_resumes_only_the_work_that_is_still_asked_for(world, mend):
    world.cycle.update(rounds=1, data="data:latest")
    world.settle(stop_at="train")
    MENDS[mend](world)
    world.runner.cancel_others(())
    world.settle()
    assert world.started("train") == ["evolve-1", "evolve-2"]
    assert (world.status("evolve-1").reason, world.live) == ("Cancelled", "evolve-2")


def test_on_a_schedule_newer_data_costs_no_interrupted_round(world):
    world.cycle.update(rounds=1, data="data:latest", schedule="@daily")
    world.settle(stop_at="train")
    register(world.store, "data:2")
    world.runner.cancel_others(())
    world.settle()
    assert world.phases() == ["Promoted"]


def test_an_applied_candidate_whose_script_changed_does_not_resume_under_it(world):
    world.candidates["mine"] = {"livePointer": "dna", "data": "data:1"}
    world.settle(stop_at="train")
    MENDS["script"](world)
    world.runner.cancel_others(())
    world.settle()
    assert "under a new name" in world.status("mine").message


def test_a_cycle_whose_proposal_raises_stalls_alone(world, monkeypatch):
    def scalar(view, child, *rest):
        return 1 / 0 if child.cycle == "broken" else sound(view, child, *rest)

    sound = propose.scalar
    monkeypatch.setattr(propose, "scalar", scalar)
    world.play(scores(4))
    world.cycles = {"broken": world.cycle | {"rounds": 1}} | world.cycles
    world.play(scores(3))
    assert (world.live, world.decision.cycles["broken"].reason) == ("evolve-2", "CannotDecide")


def test_a_scalar_too_large_to_multiply_is_clipped(world):
    bounds = {"rate": {"min": 1, "max": 1.5e308, "factors": [1e6]}}
    world.cycle.update(trainer={"command": ["x"]}, hyperparameters={"rate": 1e308}, mutations=bounds)
    world.play(scores(4), scores(3))
    assert world.proposal("evolve-2").mutation.value == 1.5e308


def test_a_scheduled_cycle_is_complete_only_once_it_has_served_a_tick(world):
    read = world.specs
    world.cycle.update(schedule="0 2 * * *", rounds=1)
    created = world.now

    def specs():
        cycle = read().cycles["evolve"]
        return replace(read(), cycles={"evolve": replace(cycle, created=created)})

    world.specs = specs
    for complete in ("False", "True"):
        world.settle()
        assert (world.report.phase, condition(world.report, "Complete").status) == ("Scheduled", complete)
        world.now += timedelta(days=1)


@pytest.mark.parametrize(
    ("schedule", "day", "count"),
    [
        ("30 1 * * *", "2027-11-07", 1),
        ("*/15 1 * * *", "2027-11-07", 4),
        ("30 2 * * *", "2027-03-14", 1),
        ("0 * * * *", "2027-11-07", 8),
        ("@hourly", "2027-03-14", 8),
    ],
)
def test_when_the_clocks_change_a_time_of_day_ticks_once_and_each_tick_was_announced(schedule, day, count):
    spec = CycleSpec(live_pointer="dna", data="data:1", schedule=schedule, time_zone="America/New_York")
    start = datetime.fromisoformat(f"{day}T03:01Z")
    found = [ticks(Applied(spec, None), None, start + timedelta(minutes=5 * n)) for n in range(97)]
    changes = [(before[1], after[0]) for before, after in pairwise(found) if before[0] != after[0]]
    assert len(changes) == count
    assert all(announced == served for announced, served in changes)


def test_one_run_with_the_clock_a_year_ahead_does_not_silence_the_schedule(world):
    world.cycle.update(schedule="0 2 * * *", rounds=1)
    world.now += timedelta(days=365)
    world.settle()
    world.now -= timedelta(days=365)
    world.settle()
    rounds = len(world.phases())
    world.now = datetime.fromisoformat(world.report.next_tick)
    world.settle()
    assert (world.now.year, len(world.phases())) == (2030, rounds + 1)
