# The operator, and the containers that fetch and publish for each Job. Build from the repository's root.
# With `--target deliverer`, the built-in deliverers, which share its libraries' layers.
ARG BASE=python:3.11-slim
FROM ${BASE} AS libraries

ENV PATH=/opt/dogma/bin:$PATH NUMBA_CACHE_DIR=/opt/dogma/kernels PYTHONUNBUFFERED=1
RUN python3 -m venv /opt/dogma
COPY constraints.txt images/install.sh images/requirements.py /src/

COPY pyproject.toml /src/
RUN --mount=type=secret,id=pip.conf --mount=type=secret,id=pip.pem sh /src/install.sh dependencies cluster

FROM libraries AS deliverer
RUN --mount=type=secret,id=pip.conf --mount=type=secret,id=pip.pem sh /src/install.sh dependencies deliver

COPY . /src
RUN sh /src/install.sh project

ENV HOME=/tmp USER=dogma
USER 65532:65532
ENTRYPOINT ["python", "-m", "dogma_deliverer"]

FROM libraries AS operator
COPY lib /src/lib
RUN sh /src/install.sh kernels dogma_corpus

COPY . /src
RUN sh /src/install.sh project

# /tmp is all that needs to be writable. kopf wants a user name, and this user has no passwd entry.
ENV HOME=/tmp USER=dogma
USER 65532:65532
ENTRYPOINT ["dogma"]
