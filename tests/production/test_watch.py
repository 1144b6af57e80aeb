"""The watch, on readings that each test chooses. test_cluster.py has a real Prometheus."""

import math
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from dogma.api.watch import Query, Watch
from dogma.followers.delivery import Arrived
from dogma.followers.outbound import CallError
from dogma.followers.prometheus import Prometheus, reading_of
from dogma.followers.watch import WatchFollower
from dogma.ledger import history
from dogma.loop.runner import Failure
from dogma_protocol import documents
from dogma_protocol.errors import DogmaError
from tests.production.support import OWN, PODS, Production, web_server

QUERY = {"name": "errors", "query": "errors", "atMost": 0.1}
WATCH = {
    "prometheus": "http://prometheus",
    "queries": [QUERY],
    "duration": "50s",
    "interval": "10s",
    "failures": 2,
}
GOOD, BAD, NAN, NOTHING = [0.0], [0.0, 0.5], [0.0, math.nan], []


class Watched(Production):
    def __init__(self, deliver=(), is_first=False, **watch):
        super().__init__(watch=WATCH | watch, deliver=list(deliver))
        self.past, self.is_down = {}, False
        self.improve()
        if not is_first:
            self.request("release")
            self.improve()

    def restart(self):
        super().restart()
        self.follower = WatchFollower(self.ledger(), self._read, lambda: self.now)

    def _read(self, watch, query, model, times):
        if self.is_down:
            raise CallError("It could not be reached.")
        return [reading_of(query, time, self.past[time]) for time in times]

    def see(self, *readings, is_running=True):
        for values in readings:
            self.wait(10)
            self.past[int(self.now.timestamp() * 1000)] = values
            if is_running:
                self.follower.watch(self.view, self.spec.watch)
        return self.shown.watch.phase


def test_promotions_wait_until_the_watch_has_passed_and_the_best_then_goes_live():
    world = Watched()
    world.improve(2)
    assert (world.live, world.status("evolve-4").reason) == ("evolve-2", "Watching")
    with pytest.raises(DogmaError, match="still being watched"):
        world.request("approve", "evolve-4")
    assert world.see(GOOD, BAD, GOOD, GOOD) == "Watching"
    assert world.live == "evolve-2"
    world.see(GOOD)
    assert (world.live, world.shown.watch.candidate) == ("evolve-4", "evolve-4")
    assert world.problems() == []


def test_failing_often_enough_rolls_back_and_pins_with_the_readings_in_the_ledger():
    world = Watched()
    assert world.see(BAD, GOOD, BAD) == "RolledBack"
    assert (world.live, world.state.pinned) == ("evolve-1", True)
    event = world.ledger().event(world.state.last_move).event
    assert [(each.value, each.time[11:19]) for each in event.readings] == [
        (0.5, "12:00:10"),
        (0.5, "12:00:30"),
    ]
    assert (
        history.moves(world.view)[-1].why
        == "evolve-2 was withdrawn by its watch: errors failed 2 times. 0.5 is above 0.1."
    )
    assert world.see(BAD, BAD, BAD) == "RolledBack"
    assert world.live == "evolve-1"
    assert world.problems() == []


def test_a_restart_forgets_no_failure_and_leaves_no_gap():
    world = Watched()
    world.see(BAD)
    world.see(GOOD, BAD, GOOD, GOOD, GOOD, is_running=False)
    world.restart()
    assert world.see(GOOD) == "RolledBack"


def test_what_comes_after_the_stated_time_does_not_count_even_after_a_restart():
    world = Watched()
    world.see(*[GOOD] * 5, BAD, BAD, is_running=False)
    assert world.see(BAD) == "Passed"


@pytest.mark.parametrize("missing", [NAN, NOTHING, [-math.inf], "unreachable"])
def test_no_data_asks_a_person_and_never_passes_by_itself(missing):
    world = Watched()
    world.is_down = missing == "unreachable"
    assert world.see(*[GOOD if world.is_down else missing] * 2) == "Inconclusive"
    assert "kubectl dogma release dna" in world.shown.watch.message
    world.is_down = False
    world.improve()
    assert (world.see(*[GOOD] * 9), world.live) == ("Inconclusive", "evolve-2")
    world.request("release")
    assert world.live == "evolve-3"
    assert world.problems() == []


def test_a_reading_without_a_number_is_made_up_for_by_another():
    world = Watched()
    assert world.see(NAN, *[GOOD] * 4) == "Watching"
    assert world.see(GOOD) == "Passed"


def test_a_model_that_turns_out_bad_while_a_person_is_asked_is_still_rolled_back():
    assert Watched().see(NAN, NAN, *[GOOD] * 9, BAD, BAD) == "RolledBack"


def test_no_data_can_be_made_to_roll_back():
    assert Watched(onNoData="Rollback").see(NOTHING, NAN) == "RolledBack"


def test_a_first_model_that_fails_asks_a_person():
    world = Watched(is_first=True)
    assert world.see(BAD, BAD) == "Failed"
    assert "no previous model" in world.shown.watch.message


def test_readings_count_from_the_rollout_even_if_another_target_is_down_which_keeps_it_from_passing():
    world = Watched([PODS, OWN])
    assert world.see(BAD, BAD, BAD) == "Waiting"
    world.rollout, world.outcome = Arrived("x"), Failure("Crashed", "It failed.")
    world.deliver()
    assert world.see(*[GOOD] * 8) == "Watching"
    assert world.see(BAD, BAD) == "RolledBack"


def test_a_rollout_that_is_stuck_half_way_is_watched():
    world = Watched([PODS])
    world.rollout = Failure("RolloutStuck", "It is not rolled out.")
    world.deliver()
    assert world.see(BAD, BAD) == "RolledBack"


def test_a_rollout_that_is_refused_does_not_leave_another_unwatched():
    world = Watched([PODS, {"name": "other", "rollout": {"name": "other"}}])
    world.rollout = {"server": Arrived("x"), "other": Failure("NotOptedIn", "It has not opted in.")}
    world.deliver()
    assert world.see(BAD, BAD) == "RolledBack"


def test_readings_of_a_stuck_rollout_do_not_pass_the_model_when_its_target_is_removed():
    world = Watched([PODS])
    world.rollout = Failure("RolloutStuck", "It is not rolled out.")
    world.deliver()
    world.see(*[GOOD] * 8)
    world.pointer["deliver"] = []
    world.settle()
    assert world.see(GOOD) == "Watching"


def test_followers_learn_of_the_watchs_rollback_although_no_job_can_be_started():
    world = Watched()
    world.see(BAD, is_running=False)
    world.see(BAD, is_running=False)
    world.follower.watch(world.view, world.spec.watch)
    world.runner.cancel_others = Mock(side_effect=DogmaError("The API server answered 429."))
    assert next(world.reconciler.reconcile(world.specs)).view.state.pinned


def test_readings_within_the_delay_do_not_count():
    assert Watched(delay="20s").see(BAD, BAD, *[GOOD] * 5) == "Passed"


def test_removing_the_watch_lets_promotions_go_on():
    world = Watched()
    world.improve()
    del world.pointer["watch"]
    world.settle()
    assert world.live == "evolve-3"


@given(st.lists(st.floats(), max_size=4))
def test_a_reading_passes_only_if_every_series_is_a_number_within_the_limits(values):
    reading = reading_of(Query(name="q", query="q", at_least=-1, at_most=1), 0, values)
    assert (reading.outcome == "Passed") == (bool(values) and all(-1 <= value <= 1 for value in values))
    assert (reading.outcome == "Failed") == any(abs(value) > 1 for value in values)
    reading.to_bytes()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"duration": "10s"}, "could never fail"),
        ({"interval": "0s"}, "longer than zero"),
        ({"queries": [{"name": "a", "query": "a"}]}, "needs atMost"),
        ({"queries": [QUERY | {"atLeast": 1}]}, "Swap them"),
        ({"prometheus": "http://user:word@prometheus"}, "without a user"),
    ],
)
def test_a_watch_that_could_not_work_is_refused(change, words):
    with pytest.raises(ValidationError, match=words):
        documents.validate(Watch, WATCH | change)


def test_only_an_allowed_host_is_asked_also_after_a_redirect_and_another_server_is_no_pass():
    world = Watched()

    def read(hosts):
        watch = documents.validate(Watch, WATCH | {"prometheus": f"http://{first.host}"})
        Prometheus(hosts, str).read(watch, watch.queries[0], world.state.live_model, range(1))

    with web_server() as first, web_server() as second:
        with pytest.raises(CallError, match=r"outbound\.allowedHosts"):
            read([second.host, "*.example.com"])
        assert first.received == []
        with pytest.raises(CallError, match="not that of Prometheus"):
            read(["127.0.0.1"])
        first.status, first.headers = 307, {"Location": f"http://{second.host}/"}
        with pytest.raises(CallError, match=r"outbound\.allowedHosts"):
            read([first.host])
        assert second.received == []
