"""The rules for messaging and circumvention apps. Their tests have no control."""

from blocksight_transformer.rules import Rule

ANSWERED = Rule(
    id="app.answered",
    verdict="ok",
    probability=0.02,
    sentence="The servers that the app needs answered.",
)
CONNECTED = Rule(
    id="app.connected",
    verdict="ok",
    probability=0.1,
    sentence="They accepted a connection, and the test went no further.",
)
OUTAGE = Rule(
    id="app.outage",
    verdict="down",
    probability=0.05,
    sentence="The app's makers report an outage.",
)
UNTESTED = Rule(
    id="app.untested",
    verdict="unknown",
    probability=0.1,
    sentence="The record does not show whether they work.",
)
OFFLINE = Rule(
    id="app.offline",
    verdict="unknown",
    probability=0.1,
    sentence="The probe may be offline or suspended.",
)
PORTAL = Rule(
    id="app.portal",
    verdict="unknown",
    probability=0.1,
    sentence="A captive portal answered.",
)
LONE_FAILURE = Rule(
    id="app.lone_failure",
    verdict="unknown",
    probability=0.3,
    sentence="One endpoint failed, as can happen by chance.",
)
PARTLY = Rule(
    id="app.partly",
    verdict="unknown",
    probability=0.4,
    sentence="Too many failed for `ok`, and too few for `blocked`.",
)
SILENCE = Rule(
    id="app.silence",
    verdict="blocked",
    probability=0.7,
    sentence="They timed out, and nothing shows that the probe was online.",
)
FAILED = Rule(
    id="app.failed",
    verdict="blocked",
    probability=0.85,
    sentence="They timed out or could not be reached, while the probe was online.",
)
TAMPERED = Rule(
    id="app.tampered",
    verdict="blocked",
    probability=0.95,
    sentence="A denial, a false address, a refusal, a reset, a false certificate or a block page.",
)
SINGLED_OUT = Rule(
    id="app.singled_out",
    verdict="blocked",
    probability=0.85,
    sentence="Several needed servers failed, or the web client was tampered with, while others answered.",
)
PART_SILENT = Rule(
    id="app.one_part_silent",
    verdict="blocked",
    probability=0.6,
    sentence="The web client or the registration server timed out, while the other servers answered.",
)
BOOTSTRAPPED = Rule(
    id="bootstrap.done",
    verdict="ok",
    probability=0.02,
    sentence="Tor or Psiphon started.",
)
NOT_STARTED = Rule(
    id="bootstrap.not_started",
    verdict="unknown",
    probability=0.1,
    sentence="It stopped before it tried to connect, or on an error of its own.",
)
TUNNEL_UNUSED = Rule(
    id="bootstrap.unused",
    verdict="unknown",
    probability=0.2,
    sentence="Psiphon started, and the request through it failed.",
)
TIMED_OUT = Rule(
    id="bootstrap.timeout",
    verdict="unknown",
    probability=0.3,
    sentence="It timed out after reaching a server, or at an unrecorded stage.",
)
OUTDATED = Rule(
    id="bootstrap.outdated",
    verdict="unknown",
    probability=0.1,
    sentence="Snowflake timed out with a version of the test whose domain front was retired.",
)
PROXY_STALLED = Rule(
    id="bootstrap.no_proxy",
    verdict="blocked",
    probability=0.6,
    sentence="Snowflake stalled at its first handshake.",
)
STALLED = Rule(
    id="bootstrap.stalled",
    verdict="blocked",
    probability=0.8,
    sentence="Tor stalled at its first connection or handshake.",
)
