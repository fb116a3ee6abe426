"""The rules for messaging and circumvention apps. Their tests have no control."""

from blocksight_transformer.rules import Rule

ANSWERED = Rule("app.answered", "ok", "The servers that the app needs answered.", probability=0.02)
CONNECTED = Rule(
    "app.connected", "ok", "They accepted a connection, and the test went no further.", probability=0.1
)
OUTAGE = Rule("app.outage", "down", "The app's makers report an outage.", probability=0.05)
UNTESTED = Rule("app.untested", "unknown", "The record does not show whether they work.", probability=0.1)
OFFLINE = Rule("app.offline", "unknown", "The probe may be offline or suspended.", probability=0.1)
PORTAL = Rule("app.portal", "unknown", "A captive portal answered.", probability=0.1)
LONE_FAILURE = Rule(
    "app.lone_failure", "unknown", "One endpoint failed, as can happen by chance.", probability=0.3
)
PARTLY = Rule(
    "app.partly", "unknown", "Too many failed for `ok`, and too few for `blocked`.", probability=0.4
)
SILENCE = Rule(
    "app.silence", "blocked", "They timed out, and nothing shows that the probe was online.", probability=0.7
)
FAILED = Rule(
    "app.failed",
    "blocked",
    "They timed out or could not be reached, while the probe was online.",
    probability=0.85,
)
TAMPERED = Rule(
    "app.tampered",
    "blocked",
    "A denial, a false address, a refusal, a reset, a false certificate or a block page.",
    probability=0.95,
)
SINGLED_OUT = Rule(
    "app.singled_out",
    "blocked",
    "Several needed servers failed, or the web client was tampered with, while others answered.",
    probability=0.85,
)
PART_SILENT = Rule(
    "app.one_part_silent",
    "blocked",
    "The web client or the registration server timed out, while the other servers answered.",
    probability=0.6,
)
BOOTSTRAPPED = Rule("bootstrap.done", "ok", "Tor or Psiphon started.", probability=0.02)
NOT_STARTED = Rule(
    "bootstrap.not_started",
    "unknown",
    "It stopped before it tried to connect, or on an error of its own.",
    probability=0.1,
)
TUNNEL_UNUSED = Rule(
    "bootstrap.unused", "unknown", "Psiphon started, and the request through it failed.", probability=0.2
)
TIMED_OUT = Rule(
    "bootstrap.timeout",
    "unknown",
    "It timed out after reaching a server, or at an unrecorded stage.",
    probability=0.3,
)
OUTDATED = Rule(
    "bootstrap.outdated",
    "unknown",
    "Snowflake timed out with a version of the test whose domain front was retired.",
    probability=0.1,
)
PROXY_STALLED = Rule(
    "bootstrap.no_proxy", "blocked", "Snowflake stalled at its first handshake.", probability=0.6
)
STALLED = Rule(
    "bootstrap.stalled", "blocked", "Tor stalled at its first connection or handshake.", probability=0.8
)
