from tests.support.resources import cycle, pointer


def test_after_a_contract_is_mended_a_finished_cycle_says_how_to_go_on(laptop):
    def with_ceiling(most):
        metrics = [{"name": "testPerplexity", "atMost": most}]
        return pointer(contract={"name": "mine", "extends": "dogma-recursive-v2", "metrics": metrics})

    hint = "only a new round can go live under this policy. 1 of 1 rounds are done. Raise `rounds`"
    assert hint not in laptop.run(with_ceiling(1), cycle(rounds=1)).stderr and laptop.live() is None
    assert hint in laptop.run(with_ceiling(1e6), cycle(rounds=1)).stderr
    assert hint not in laptop.run(with_ceiling(1e7), cycle(rounds=2)).stderr and laptop.live() == "evolve-2"
