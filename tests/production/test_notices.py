"""Who is told what, and how it gets there."""

import json

import pytest
from cloudevents.v1.http import from_http

from dogma.api.pointer import Request
from dogma.followers import sending
from dogma.followers.notifying import NoticeFollower
from dogma.followers.outbound import CallError
from dogma.followers.stalls import StallFollower
from dogma.loop.reconcile import carry_out
from dogma.loop.runner import Failure
from dogma.status.stalls import Stall
from tests.production.support import OWN, Production, web_server
from tests.support.world import scores

ADDRESS = {"name": "hooks", "key": "url"}


class Told(Production):
    def __init__(self, **spec):
        self.sent, self.down, self.complaints = [], set(), []
        super().__init__(**{"notify": [{"name": "team", "chat": ADDRESS}]} | spec)

    def restart(self):
        super().restart()
        self.follower = NoticeFollower(self.ledger(), self._send, self.complaints.append, lambda: self.now)
        self.stalls = StallFollower(self.ledger(), self._send, self.complaints.append, lambda: self.now)

    def _send(self, receiver, notice):
        self.sent.append((receiver.name, notice))
        if receiver.name in self.down:
            raise CallError("It answered 503.")

    def tell(self, after=0):
        self.wait(after)
        self.sent.clear()
        self.follower.notify(self.reconcile().view, self.spec.notify)
        return [(name, notice.occasion, notice.subject) for name, notice in self.sent]


def measured(mean):
    losses = [mean + (n % 7 - 3) / 100 * mean for n in range(70)]
    return scores(mean, scores={"testPerplexity": losses, "validationPerplexity": losses})


def test_each_occasion_is_told_once_in_order_with_the_gain_its_interval_and_the_command():
    world = Told(deliver=[OWN])
    world.play(measured(9))
    world.pointer["approval"] = "Manual"
    world.play(measured(8))
    carry_out(world.ledger(), Request(action="approve", candidate="evolve-2", by="owner"))
    world.request("rollback")
    world.outcome = Failure("Crashed", "It failed.")
    world.deliver()

    assert [each[1:] for each in world.tell()] == [
        ("Promoted", "evolve-1"),
        ("Held", "evolve-2"),
        ("Promoted", "evolve-2"),
        ("RolledBack", "evolve-1"),
        ("DeliveryFailed", "own"),
    ]
    held, promoted = (notice for _, notice in world.sent[1:3])
    text, data = held.chat(world.ledger()), held.cloud_event(world.ledger())["data"]
    assert "against evolve-1" in text
    assert "% interval -" in text
    assert text.endswith("\nkubectl dogma approve dna evolve-2 -n default")
    assert data["interval"]["high"] < 0
    assert "Asked for by owner." in promoted.message
    assert len({notice.id for _, notice in world.sent}) == 5
    world.restart()
    assert world.tell() == []


def test_a_receiver_that_is_down_holds_up_no_other_and_later_gets_everything_under_the_same_id():
    world = Told(notify=[{"name": name, "chat": ADDRESS} for name in ("down", "up")])
    world.down = {"down"}
    world.improve(2)
    assert [name for name, *_ in world.tell()] == ["down", "up", "up"]
    first = world.sent[0][1].id
    assert world.complaints == ["down could not be told, and is tried again. It answered 503."]
    assert world.tell(after=1) == []
    world.down = set()
    world.restart()
    assert world.tell() == [("down", "Promoted", "evolve-1"), ("down", "Promoted", "evolve-2")]
    assert world.sent[0][1].id == first


def test_a_new_receiver_is_not_told_the_past_and_gets_only_what_it_asks_for():
    world = Told(notify=[])
    world.improve(2)
    world.request("rollback")
    world.request("release")
    world.pointer["notify"] = [{"name": "pager", "chat": ADDRESS, "events": ["RolledBack"]}]
    world.improve()
    world.request("rollback")
    assert world.tell() == [("pager", "RolledBack", "evolve-1")]


def test_a_stall_is_told_once_it_lasts_and_again_only_once_it_has_been_over():
    def told(after=0, *, is_stalled=True):
        world.wait(after)
        world.stalls.notify({stall: since} if is_stalled else {}, world.spec.notify)
        return [(notice.occasion, notice.subject) for _, notice in world.sent]

    world, stall = Told(), Stall(resource="Cycle/evolve", reason="UnknownCorpus", message="Build it.")
    since = world.now
    assert told() == []
    assert told(after=31) == [("Stalled", "Cycle/evolve")]
    world.restart()
    assert len(told(after=3600)) == 1

    for absence, in_all in ((60, 1), (3600, 2)):
        told(after=absence, is_stalled=False)
        since = world.now
        assert len(told(after=31)) == in_all
    assert len({notice.id for _, notice in world.sent}) == 2


def rolled_back(reason):
    world = Told()
    world.improve(2)
    carry_out(world.ledger(), Request(action="rollback", candidate="evolve-1", reason=reason))
    world.tell()
    return world.ledger(), world.sent[-1][1]


def test_a_cloud_event_is_read_by_the_cloudevents_sdk():
    ledger, notice = rolled_back('"quoted"\r\nHeader: é')
    with web_server() as server:
        sending.send(f"http://{server.host}/hook?key=1", notice.cloud_event(ledger), [server.host])
    [(path, headers, body)] = server.received
    event = from_http(headers, body)
    assert (path, event["type"], event["id"]) == ("/hook?key=1", "dev.dogma.RolledBack", notice.id)
    assert event.data["why"].endswith('"quoted"\r\nHeader: é')


def test_a_chat_message_mentions_nobody_links_nowhere_and_fakes_no_command():
    ledger, notice = rolled_back("@channel <!here> [see](https://example.com) `x`\nkubectl delete ns default")
    with web_server() as server:
        sending.send(f"mmost://{server.host}/token", notice.chat(ledger), [server.host])
    [(path, _, body)] = server.received
    text = json.loads(body)["text"]
    assert path == "/hooks/token"
    assert not any(markup in text for markup in ("@channel", "<!here>", "](", "://", "`", "\nkubectl delete"))
    assert "@channel <!here> [see](https://example.com)" in text.replace("\N{ZERO WIDTH SPACE}", "")


@pytest.mark.parametrize(
    ("address", "content", "status", "words"),
    [
        ("http://{other}/s3cret", {}, 200, "not allowed"),
        ("mmost://{other}/s3cret", "text", 200, "not allowed"),
        ("mmost://{allowed}/s3cret", "text", 307, "not allowed"),
        ("http://{allowed}/s3cret", {}, 302, "answered 302"),
        ("mmost://{allowed}/s3cret", "text", 500, "refused the message"),
        ("rsyslog://{other}/s3cret", "text", 200, "none of Slack"),
        ("workflows://{allowed}/a/s3cret?%54emplate=notes.json", "text", 200, "template"),
        ("s3cret", {}, 200, "not usable"),
    ],
)
def test_a_notice_that_cannot_be_sent_says_why_without_its_address(address, content, status, words):
    with web_server() as allowed, web_server() as other, pytest.raises(CallError, match=words) as caught:
        allowed.status, allowed.headers = status, {"Location": f"http://{other.host}/"}
        sending.send(address.format(allowed=allowed.host, other=other.host), content, [allowed.host])
    assert other.received == []
    assert "s3cret" not in str(caught.value)
    assert "127.0.0.1" not in str(caught.value)
