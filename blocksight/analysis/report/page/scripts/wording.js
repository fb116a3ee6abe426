// Numbers, dates and names as the page spells them.

const NUMBERS = new Intl.NumberFormat("en-US");
const REGIONS = new Intl.DisplayNames(["en"], { type: "region" });
const LISTS = new Intl.ListFormat("en-GB");

const number = (value) => NUMBERS.format(value);
const words = (name) => name.replaceAll("_", " ");
const noun = (count, singular) => (count === 1 ? singular : `${singular}s`);
const plural = (count, singular) => `${number(count)} ${noun(count, singular)}`;
const fraction = (counts) => `${number(counts[BLOCKED])}/${number(decided(counts))}`;

/** Times come as `2024-03-01 12:00:00`, in UTC. */
const dayOf = (time) => time.slice(0, 10);
const minuteOf = (time) => time.slice(0, 16);
const milliseconds = (time) => Date.parse(`${dayOf(time)}T${time.slice(11) || "00:00"}Z`);

function intervalWords(counts) {
  if (!decided(counts)) return "";
  const [low, high] = wilson(counts);
  const digits = high < 0.1 || high - low < 0.05 ? 1 : 0;
  return `${(low * 100).toFixed(digits)}–${(high * 100).toFixed(digits)}%`;
}

function countsWords(counts) {
  const rate = decided(counts)
    ? `${number(counts[BLOCKED])} of ${plural(decided(counts), "decided measurement")} blocked`
    : "no measurement decided";
  return undecided(counts) ? `${rate}, ${number(undecided(counts))} undecided` : rate;
}

function countryName(code) {
  // XA to XZ are for private use, though browsers have names for some. Kosovo uses XK.
  const name = /^(?!X[^K])[A-Z]{2}$/.test(code) ? REGIONS.of(code) : code;
  return name === code ? code : `${name} (${code})`;
}

const networkName = (network) => (network.name ? `${network.asn} ${network.name}` : network.asn);

/** "3 sites and 1 app". */
function sitesWords(sites) {
  const apps = sites.filter((site) => site.app).length;
  const web = sites.length - apps;
  return LISTS.format([(web || !apps) && plural(web, "site"), apps && plural(apps, "app")].filter(Boolean));
}
