"""The parts of the KServe SDK that the servers build on, imported without its side effects."""

import logging
import sys

_arguments = sys.argv[1:]
del sys.argv[1:]  # kserve parses them on import, and exits on a flag that it misreads.
try:
    from kserve import Model, ModelServer, PredictorConfig
finally:
    sys.argv[1:] = _arguments

# With no handler here, ModelServer would replace our logging configuration with its own.
logging.getLogger("kserve").addHandler(logging.NullHandler())

__all__ = ["Model", "ModelServer", "PredictorConfig"]
