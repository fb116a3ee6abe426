"""Open Inference Protocol v2. The codecs, clients, metrics and health routes do not import kserve."""
