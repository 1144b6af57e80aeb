# Benchmarks. docs/reference/speed.md explains the parts and the variables.
.PHONY: bench gpu

PARTS ?= models overlap search overhead history scale watch nights
BENCH_models = benchmarks.models --data '$(DATA)'
BENCH_families = benchmarks.families --data '$(DATA)'
BENCH_overlap = benchmarks.overlap --data '$(DATA)'
BENCH_search = benchmarks.search --data '$(DATA)'
BENCH_overhead = benchmarks.orchestration.overhead
BENCH_history = benchmarks.orchestration.history
BENCH_scale = benchmarks.orchestration.scale
BENCH_watch = benchmarks.orchestration.watch
BENCH_use = benchmarks.use --data '$(DATA)'
BENCH_luck = benchmarks.luck
BENCH_store = benchmarks.store
BENCH_nights = benchmarks.nights

## Runs every part in turn, even after one that misses a target.
bench: .venv/.bench
	$(foreach part,$(PARTS),$(if $(BENCH_$(part)),,$(error PARTS: there is no part "$(part)")))
	$(if $(filter models families overlap search use,$(PARTS)),$(if $(DATA),,$(error Name the data: make bench DATA=FOLDER)))
	failed=0; export RAY_USAGE_STATS_ENABLED=0; \
		$(foreach part,$(PARTS),$(BIN)/python -m $(BENCH_$(part)) $(ARGS) || failed=1;) exit $$failed

gpu: $(DEV)
	@$(BIN)/python -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and "torch finds no CUDA device.")'
	-$(BIN)/pip install --quiet --constraint constraints.txt flash-linear-attention
	$(BIN)/pytest -m gpu tests/model tests/trainer
	$(BIN)/python -m benchmarks.models.gpu $(ARGS)

.venv/.bench: $(DEV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	@touch $@
