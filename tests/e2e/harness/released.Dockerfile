# An earlier release's code in place of today's.
ARG BASE
FROM ${BASE}
USER 0
COPY . /released
RUN pip install --no-index --no-deps --no-build-isolation --force-reinstall /released \
    && rm -r "$NUMBA_CACHE_DIR" && python -m dogma_corpus.warm
USER 65532:65532
