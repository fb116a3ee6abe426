"""The rules for the page that ended a website's path."""

from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.rules import Decider, Rule

NOTICE = Rule(
    id="page.notice",
    verdict="blocked",
    mechanism=Mechanism.HTTP_BLOCKPAGE,
    decider=Decider.EITHER,
    probability=0.7,
    sentence="The page reads as a censor's notice.",
)
FINGERPRINT = Rule(
    id="page.fingerprint",
    verdict="blocked",
    mechanism=Mechanism.HTTP_BLOCKPAGE,
    decider=Decider.MODEL,
    sentence="The page matches a fingerprint.",
)
VERIFIED = Rule(
    id="page.verified",
    verdict="ok",
    decider=Decider.MODEL,
    sentence="The site answered over verified TLS.",
)
SAME = Rule(
    id="page.same",
    verdict="ok",
    decider=Decider.MODEL,
    sentence="The page matches the control's.",
)
CONTENT = Rule(
    id="page.content",
    verdict="ok",
    decider=Decider.MODEL,
    sentence="The page differs from the control's, and is of that kind.",
)
CHALLENGE = Rule(
    id="page.challenge",
    verdict="ok",
    decider=Decider.MODEL,
    sentence="The page differs from the control's, and is of that kind.",
)
REFUSAL = Rule(
    id="page.refusal",
    verdict="ok",
    decider=Decider.MODEL,
    sentence="The page differs from the control's, and is of that kind.",
)
ERROR = Rule(
    id="page.error",
    verdict="ok",
    decider=Decider.MODEL,
    sentence="The page differs from the control's, and is of that kind.",
)
PARKED = Rule(
    id="page.parked",
    verdict="ok",
    decider=Decider.MODEL,
    sentence="The page differs from the control's, and is of that kind.",
)
NO_BODY = Rule(
    id="page.no_body",
    verdict="ok",
    decider=Decider.MODEL,
    sentence="The record's body was removed.",
)
UNPROVEN = Rule(
    id="page.unproven",
    verdict="unknown",
    probability=0.25,
    sentence="The page may or may not be a notice.",
)
PORTAL = Rule(
    id="page.portal",
    verdict="unknown",
    probability=0.05,
    sentence="A captive portal answered, as in a hotel.",
)
