# Images and the end-to-end tests. docs/tasks/install.md and tests/e2e/README.md explain the variables.
.PHONY: images e2e

images: $(DEV)
	$(BIN)/python -m images.build --prefix='$(IMAGE_PREFIX)' --base='$(BASE)' --torch-index='$(TORCH_INDEX)' \
		$(if $(IMAGE_TAG),--tag='$(IMAGE_TAG)') $(if $(PLATFORM),--platform='$(PLATFORM)') \
		$(if $(CUDA),--cuda --cuda-torch-index='$(CUDA_TORCH_INDEX)') $(if $(PUSH),--push)

e2e: $(DEV)
	TORCH_INDEX='$(TORCH_INDEX)' $(BIN)/python -m tests.e2e.harness test \
		--context='$(E2E_CONTEXT)' --prefix='$(IMAGE_PREFIX)' --base='$(BASE)' $(E2E_ARGS)
