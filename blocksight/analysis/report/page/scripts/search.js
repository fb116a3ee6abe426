// Finds sites by whatever a reader pastes: a word, a name in any script, a whole URL, or an incident's id.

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

const IDS = new Set([...REPORT.blocks, ...REPORT.overruled, ...REPORT.countries.flatMap((country) => country.events)]
  .flatMap(({ id, wave }) => [id, wave]));

/** The id of an incident or a wave, pasted alone or in the address of its page. */
const idIn = (text) => fold(text).match(/[a-z0-9-]+/g)?.find((word) => IDS.has(word) || /^\d{8}-[0-9a-f]{12}$/.test(word));

function spellings(site) {
  site.spellings ??= [site.name, site.unicode].filter(Boolean).map((name) => fold(name).replace(/^www\./, ""));
  return site.spellings;
}

/**
 * `exact` are the sites of that very name, with or without `www.`; `all` adds those of a related name.
 * A word matches anywhere in a name, but a host only by whole labels: x.com is not netflix.com, nor t.co t.com.
 * `longer` are the names that a half-typed host may be the start of. No figure counts them.
 */
function searchSites(sites, text) {
  const id = idIn(text);
  if (id) {
    const named = sites.filter((site) => site.blocks.some((block) => block.id === id || block.wave === id));
    return { name: id, id, exact: named, all: named, longer: [] };
  }
  const { typed, host } = hostOf(text);
  const terms = [host, typed.replace(/^www\./, "")].filter(Boolean);
  const isHost = host.includes(".");
  const related = (name, term) => (isHost
    ? `.${name}`.endsWith(`.${term}`) || (name.includes(".") && term.endsWith(`.${name}`))
    : name.includes(term));
  const matching = (test) => sites.filter((site) => spellings(site).some((name) => terms.some((term) => test(name, term))));
  return {
    name: host.includes("xn--") ? terms.at(-1) : host || text,
    isHost,
    exact: matching((name, term) => name === term),
    all: matching(related),
    longer: matching((name, term) => name !== term && name.startsWith(term)),
  };
}
