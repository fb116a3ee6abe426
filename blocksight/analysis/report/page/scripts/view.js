// The view is what the reader chose. It lives in the address, so a link, a reload and Back all restore it.

const FILTERS = ["network", "mechanism", "category", "evidence"];
const VIEW_KEYS = ["country", ...FILTERS, "search", "site", "shares"];
const NO_FILTERS = Object.fromEntries(FILTERS.map((key) => [key, ""]));
const UNLISTED = "unlisted";

const categoryOf = (site) => site.category ?? UNLISTED;

/** The values that each filter can have in a country. */
function choices(country) {
  return {
    network: country.networks.map((network) => network.asn),
    // A block can be inferred from failures of which none is a blocked result.
    mechanism: [...new Set([...country.mechanisms, ...country.sites.flatMap((site) => site.blocks.map((block) => block.mechanism))])],
    category: Object.keys(REPORT.categories).length ? [...new Set(country.sites.map(categoryOf))] : [],
    evidence: GRADES,
    site: country.sites.map((site) => site.name),
  };
}

/** Drops from `wanted` what the report does not hold, and lists it as `missing`. */
function validView(wanted) {
  const view = Object.fromEntries(VIEW_KEYS.map((key) => [key, wanted[key] ?? ""]));
  const missing = [];
  function keepIfAmong(key, values, otherwise) {
    const found = values.find((value) => value === view[key]) ?? values.find((value) => fold(value) === fold(view[key]));
    if (view[key] && !found) missing.push(`${key} “${view[key]}”`);
    view[key] = (view[key] && found) || otherwise;
  }
  keepIfAmong("country", [...COUNTRIES.keys()], REPORT.countries[0].code);
  for (const [key, values] of Object.entries(choices(COUNTRIES.get(view.country)))) keepIfAmong(key, values, "");
  return { view, missing };
}

const readAddress = () => validView(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));

function writeAddress(view, { replace }) {
  const hash = `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
  if (hash === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", location.href.split("#")[0] + hash);
}

/** The filters in words, for the heading, the printout and the CSV. */
function filterWords({ view, network }) {
  return [
    network && `network ${networkName(network)}`,
    view.mechanism && `mechanism ${view.mechanism}`,
    view.category && `category ${categoryName(view.category)}`,
    view.evidence && `evidence ${words(view.evidence)}`,
    view.search.trim() && `search “${view.search.trim()}”`,
  ].filter(Boolean).join("; ");
}
