"""Short here. `make faults` runs it long; DOGMA_FAULTS and DOGMA_FAULT_SEED set its length and its seed."""

import os
import re
import urllib.request

import pytest

from tests.faults.campaign import Campaign
from tests.support.corpus import build_corpus
from tests.support.installed import Installed, install_crds
from tests.support.resources import eventually


@pytest.fixture
def campaign(api_server, s3_server, tmp_path):
    install_crds(api_server)
    seed = int(os.environ.get("DOGMA_FAULT_SEED", 1))
    with (
        Installed(
            api_server, s3_server, tmp_path, resyncSeconds=2, jobs={"pendingDeadlineSeconds": 1}
        ) as dogma,
        Campaign(dogma, seed) as campaign,
    ):
        build_corpus(tmp_path, dogma.store)
        yield campaign


@pytest.mark.slow
def test_no_fault_makes_a_wrong_lost_or_doubled_promotion_or_repeats_finished_training(campaign):
    campaign.run(int(os.environ.get("DOGMA_FAULTS", 25)))
    phases = campaign.check()
    print(
        f"\n{campaign.injected.total()} faults: {dict(sorted(campaign.injected.items()))}\nRounds: {dict(phases)}"
    )
    assert phases["Promoted"] >= 2


def test_with_its_watches_stalled_and_the_api_throttling_it_converges_and_a_metric_shows_it(campaign):
    operator, api = campaign.dogma.start_operator(campaign.env), campaign.proxies["API"]
    api.watches_flow.clear()
    api.arm("throttle", 3)
    campaign.apply()
    eventually(campaign.dogma.live, 120)
    metrics = urllib.request.urlopen(f"http://127.0.0.1:{operator.metrics_port}/metrics").read().decode()
    assert re.search(r'^dogma_api\w+\{.*"429".*\} [1-9]', metrics, re.MULTILINE)
    assert re.search(r"^dogma_watch_miss\w+total(\{.*\})? [1-9]", metrics, re.MULTILINE)
