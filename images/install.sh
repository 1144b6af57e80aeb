#!/bin/sh
# The steps that the Dockerfiles share, one layer each, from the rarest to change to the commonest.
set -eu
export PIP_CONSTRAINT=/src/constraints.txt PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# The index and certificates of the machine that builds, which thus stay out of the image.
export PIP_CONFIG_FILE=/run/secrets/pip.conf
cd /src

case "$1 ${2-}" in
"torch cpu")
  pip install ${TORCH_INDEX:+--extra-index-url "$TORCH_INDEX"} torch
  ;;
"torch cuda")
  # Triton compiles each kernel's launcher with gcc.
  apt-get update
  apt-get install --yes --no-install-recommends gcc libc6-dev
  rm -rf /var/lib/apt/lists
  if [ -n "${TORCH_INDEX-}" ]; then
    pip install --extra-index-url "$TORCH_INDEX" torch
  else
    # Unlike ==, === does not match the +cpu build.
    pip install "$(sed -n 's/^torch==/torch===/p' constraints.txt)"
  fi
  python -c 'import sys, torch; torch.version.cuda or sys.exit("This torch has no CUDA.")'
  ;;
"dependencies "*)
  python requirements.py "$2" >requirements.txt
  pip install --requirement requirements.txt
  ;;
"kernels "*)
  # Numba's cache is keyed by the path of the source, so that goes where pip will put it.
  cp -R lib/. "$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')"
  python -m "$2.warm"
  ;;
"project ")
  pip install --no-deps --no-build-isolation .
  ;;
*)
  echo "install.sh: no step '$*'" >&2
  exit 2
  ;;
esac
