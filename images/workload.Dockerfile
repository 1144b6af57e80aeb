# The built-in workloads. Build from the repository's root, with `--target trainer` or `--target evaluator`.
ARG BASE=python:3.11-slim
FROM ${BASE} AS workload

ENV PATH=/opt/dogma/bin:$PATH NUMBA_CACHE_DIR=/opt/dogma/kernels PYTHONUNBUFFERED=1
RUN python3 -m venv /opt/dogma
COPY constraints.txt images/install.sh images/requirements.py /src/

# cpu or cuda. TORCH_INDEX is an index of such wheels; without one, pip may take the larger CUDA build for either.
ARG TORCH=cpu
ARG TORCH_INDEX=
RUN --mount=type=secret,id=pip.conf --mount=type=secret,id=pip.pem sh /src/install.sh torch "$TORCH"

COPY pyproject.toml /src/
RUN --mount=type=secret,id=pip.conf --mount=type=secret,id=pip.pem sh /src/install.sh dependencies train

COPY lib /src/lib
RUN sh /src/install.sh kernels dogma_model

COPY . /src
RUN sh /src/install.sh project

# /tmp is all that needs to be writable. torch wants a user name, and this user has no passwd entry.
ENV HOME=/tmp USER=dogma
# Where GKE mounts the GPU's driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64

FROM workload AS trainer
USER 65532:65532
ENTRYPOINT ["python", "-m", "dogma_trainer"]

FROM workload AS evaluator
RUN rm -r /src/trainer_image /opt/dogma/lib/python3*/site-packages/dogma_trainer
USER 65532:65532
ENTRYPOINT ["python", "-m", "dogma_evaluator"]
