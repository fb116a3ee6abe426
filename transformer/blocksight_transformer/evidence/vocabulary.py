"""What block pages say and what sites' own gatekeepers say, matched in case-folded visible text."""

# ruff: noqa: RUF001

import re


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases))


# A third party says that the site is withheld. Whoever blocks names the site; a firewall names the visitor.
BLOCK_NOTICE = _any_of(
    r"\b(site|website|page|url|domain|content|resource|category)\b.{0,60}\b(blocked|blacklisted|prohibited)\b",
    r"\bblocked (access to|site|website|page|url|content|by (order|court|your|the))\b",
    r"\b(block|stop) ?page\b",
    r"\b(court|judicial|government) order\b|\b(web|content|internet|url) filter",
    r"\b(sito|pagina|accesso)\b.{0,60}\b(bloccat[oa]|inibit[oa]|sequestr|oscurat[oa])",
    r"\b(sitio|site|página|acceso|acesso|contenido|conteúdo)\b.{0,60}\bbloquead[oa]",
    r"\b(site|page|accès)\b.{0,60}\b(bloqué|blocage)",
    r"(seite|website|domain)\b.{0,60}\b(gesperrt|geblokkeerd|blockerad|blokeret|blokkert)",
    r"\b(situs|laman)\b.{0,60}\b(diblokir|disekat|tidak dapat diakses)",
    r"(strona|stránka).{0,60}(zablokowan|zablokován)|erişime? engellen|idari tedbir|koruma tedbiri",
    r"(доступ|ресурс|сайт|страниц).{0,120}(ограничен|заблокирован|обмежен|заблокован)",
    r"محجوب|تم حجب|تم حظر|مسدود|فیلتر|امکان.?پذیر نمی",
    r"(사이트|접속).{0,30}차단|(网站|网页|網站|網頁).{0,20}(屏蔽|封锁|封鎖|阻断|拦截)|ถูกระงับ|ปิดกั้น|bị chặn",
)

# Anyone's way to say no.
REFUSAL = _any_of(
    r"access (is )?(denied|restricted)|not (allowed|permitted)|\bblocked\b",
    r"acceso denegado|acesso negado|accesso negato|accès refusé|zugriff verweigert|доступ запрещ",
)

# The site, or its CDN, turning this visitor away.
GATEKEEPER = _any_of(
    r"captcha|just a moment|checking your browser|attention required|are you (a )?(human|robot)",
    r"enable (javascript|cookies)|unusual traffic|too many requests|rate limit|ddos",
    r"(you have|you've|your (ip|request)\b.{0,30}) been (blocked|banned)|requested url was rejected",
    r"(website|application) firewall|mod_?security|wordfence|incapsula|site owner|owner of this (web)?site",
    r"not available in your (country|region|location)|don't have permission to access",
)

# A registrar's or a host's stand-in for a site that is gone.
PARKED = _any_of(
    r"domain\b.{0,40}\b(for sale|expired|parked|parking|suspended)|buy this domain|related (links|searches)",
    r"account\b.{0,20}\bsuspended",
)

# What web servers say out of the box.
STOCK_PAGE = _any_of(
    r"^[45]\d\d |^index of /|not found|test page|default (web )?(page|site)|it works!|welcome to nginx",
    r"under construction|coming soon|(down for|under) maintenance",
)

_CDN_SERVERS = _any_of("cloudflare|akamai|cloudfront|sucuri|ddos-guard|qrator|netlify|vercel|bunnycdn|awselb")
_CDN_HEADERS = frozenset(
    {"cf-ray", "x-amz-cf-id", "x-sucuri-id", "x-iinfo", "x-served-by", "x-azure-ref", "x-datadome", "x-hw"}
)

# Headers that any server or appliance sends, so sharing them shows nothing.
COMMON_HEADERS = frozenset(
    {
        "accept-ranges",
        "age",
        "cache-control",
        "connection",
        "content-encoding",
        "content-language",
        "content-length",
        "content-security-policy",
        "content-type",
        "date",
        "etag",
        "expires",
        "keep-alive",
        "last-modified",
        "location",
        "p3p",
        "pragma",
        "referrer-policy",
        "server",
        "set-cookie",
        "strict-transport-security",
        "transfer-encoding",
        "vary",
        "via",
        "x-cache",
        "x-content-type-options",
        "x-frame-options",
        "x-powered-by",
        "x-xss-protection",
    }
)


def from_cdn(headers: dict[str, str]) -> bool:
    return not _CDN_HEADERS.isdisjoint(headers) or bool(
        _CDN_SERVERS.search(headers.get("server", "").lower())
    )


def is_server_error(status: int, headers: dict[str, str]) -> bool:
    """A CDN's 503 is its browser challenge, in front of a site that is up."""
    return status >= 500 and not (status == 503 and from_cdn(headers))
