"""The metadata keys of a model file."""

TARGET_OPSET = 17
SUPPORTED_OPSETS = range(13, TARGET_OPSET + 1)

# Required. The names are those of Voidly's published recipe, so that its exports load here.
VERSION_KEY = "voidly_model_version"
FEATURE_COUNT_KEY = "voidly_feature_count"
OPSET_KEY = "voidly_target_opset"

# Optional. A file without a format version is read as version 1.
FORMAT_VERSION = 1
FORMAT_VERSION_KEY = "blocksight_format_version"
THRESHOLD_KEY = "blocksight_threshold"
BASE_RATE_KEY = "blocksight_base_rate"
TRAINING_KEY = "blocksight_training"
