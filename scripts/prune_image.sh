#!/bin/sh
# Removes from an image's environment what no service loads. Usage: prune_image.sh UV ENVIRONMENT EXTRA
set -eu

# The KServe SDK requires these for its image, token and code-generation helpers.
"$1" pip uninstall --quiet --python "$2" grpcio-tools pillow pyasn1 pycparser pyjwt setuptools
# Only the transformer reads certificates.
[ "$3" != predictor ] || "$1" pip uninstall --quiet --python "$2" cffi cryptography

cd "$2"/lib/python3*/site-packages
# Importing the SDK imports the Kubernetes client, which loads its generated code only when it is called.
rm -rf kubernetes/aio kubernetes/client/api
rm -f kubernetes/client/models/[!_]*.py kubernetes/client/models/__pycache__/[!_]*.pyc
# The C library is a second copy of what the Python module holds. The rest are tools for making models.
rm -rf onnxruntime/capi/libonnxruntime.so.* onnxruntime/quantization onnxruntime/tools onnxruntime/transformers
find numpy pandas -type d -name tests -prune -exec rm -rf {} +
