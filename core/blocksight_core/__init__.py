"""What the predictor and the transformer share: the tensor contract, errors and the v2 protocol."""
