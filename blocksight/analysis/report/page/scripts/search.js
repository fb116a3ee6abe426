// Finds sites by whatever a reader pastes: a word, a name in any script, or a whole URL.

/** Letter case, full-width letters and the spellings of `ß` make no difference. */
const fold = (text) => text.normalize("NFKC").toUpperCase().toLowerCase().replaceAll("_", " ");

/** The host that `text` names, in ASCII and without `www.`, or the text itself if it names none. */
function hostOf(text) {
  const bare = text
    .replace(/\p{Cf}/gu, "")
    .replace(/^[\s"'“”‘’«»<(]+|[\s"'“”‘’«»>),;]+$/g, "")
    .replaceAll("[.]", ".")
    .replace(/^([a-z][a-z0-9+.-]*:)?\/\//i, "")
    .replace(/^\*?\./, "");
  let host = bare;
  try {
    // The start of an address is left as typed, since a browser reads `10.1` as 10.0.0.1.
    if (!/^[\d.]*$/.test(bare) && !/^[^/?#]*\s/.test(bare)) host = new URL(`http://${bare}`).hostname;
  } catch {
    // Not a host, but it may still be a part of a name.
  }
  return { typed: fold(bare.split(/[/?#:]/)[0]), host: fold(host).replace(/^\[|\]$|\.$/g, "").replace(/^www\./, "") };
}

function spellings(site) {
  site.spellings ??= [site.name, site.unicode].filter(Boolean).map((name) => fold(name).replace(/^www\./, ""));
  return site.spellings;
}

/**
 * `exact` are the sites of that very name, with or without `www.`; `all` adds those of a related name.
 * A word matches anywhere in a name, but a host only from a dot on: x.com is not netflix.com.
 */
function searchSites(sites, text) {
  const { typed, host } = hostOf(text);
  const terms = [host, typed.replace(/^www\./, "")].filter(Boolean);
  const isHost = host.includes(".");
  const related = (name, term) => (isHost
    ? `.${name}`.includes(`.${term}`) || (name.includes(".") && term.endsWith(`.${name}`))
    : name.includes(term));
  const matching = (test) => sites.filter((site) => spellings(site).some((name) => terms.some((term) => test(name, term))));
  return {
    name: host.includes("xn--") ? terms.at(-1) : host || text,
    isHost,
    exact: matching((name, term) => name === term),
    all: matching(related),
  };
}
