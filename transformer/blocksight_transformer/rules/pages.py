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
    probability=0.98,
    sentence="The page matches a fingerprint.",
)
VERIFIED = Rule(
    id="page.verified",
    verdict="ok",
    probability=0.001,
    sentence="The site answered over verified TLS.",
)
SAME = Rule(
    id="page.same",
    verdict="ok",
    probability=0.002,
    sentence="The page matches the control's.",
)
CONTENT = Rule(
    id="page.content",
    verdict="ok",
    probability=0.03,
    sentence="The page is an ordinary one, though unlike the control's.",
)
CHALLENGE = Rule(
    id="page.challenge",
    verdict="ok",
    probability=0.03,
    sentence="The page is a browser challenge.",
)
REFUSAL = Rule(
    id="page.refusal",
    verdict="ok",
    probability=0.03,
    sentence="The page is a site's or its firewall's refusal.",
)
ERROR = Rule(
    id="page.error",
    verdict="ok",
    probability=0.03,
    sentence="The page is an error, or a server's default page.",
)
PARKED = Rule(
    id="page.parked",
    verdict="ok",
    probability=0.03,
    sentence="The page is a parked domain's.",
)
NO_BODY = Rule(
    id="page.no_body",
    verdict="ok",
    probability=0.03,
    sentence="The record's body was removed.",
)
UNPROVEN = Rule(
    id="page.unproven",
    verdict="unknown",
    probability=0.25,
    sentence="The page may or may not be a notice.",
)
SUSPECT = Rule(
    id="page.suspect",
    verdict="unknown",
    mechanism=Mechanism.HTTP_BLOCKPAGE,
    decider=Decider.MODEL,
    sentence="A censor may have sent the page, and history shows the site as blocked there.",
)
PORTAL = Rule(
    id="page.portal",
    verdict="unknown",
    probability=0.05,
    sentence="A captive portal answered, as in a hotel.",
)
