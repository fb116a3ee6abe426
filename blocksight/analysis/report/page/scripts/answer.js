// Answers a search in a sentence, so that an empty table is never taken for "not blocked".

const MOST_ANSWERS = 3;

const HEADLINES = {
  repeated: "Blocked repeatedly",
  sporadic: "Blocked now and then, which is not a finding",
  single: "Blocked once, which is not a finding",
  connection_failing: "Failed only while the probe's whole connection was failing",
  not_blocked: "Tested, not blocked",
  undecided: "Tested, but with no clear result",
};

const answerLine = (kind, headline, ...children) => make("p", { class: `answer ${kind}` }, make("b", {}, `${headline}: `), children);
const unfiltered = (site) => siteRow(site, null, new Counter(""));
const clearButton = (site) => [" ", linkButton(`clear:${site.id}`, () => change(NO_FILTERS), "Show it without the filters")];

function whyHidden(site, { view, network, counter }) {
  const row = siteRow(site, network, counter);
  if (!row) return `it has no measurement on ${networkName(network)}`;
  if (view.category && categoryOf(site) !== view.category) return `its category is “${categoryName(categoryOf(site))}”`;
  if (view.mechanism && !hasBlockedResult(row.grade)) return `it was never blocked by ${view.mechanism}${network ? ` on ${network.asn}` : ""}`;
  return `its evidence is “${words(row.grade)}”`;
}

function siteAnswer(site, selection) {
  const { view, network, listed } = selection;
  const name = isolated(siteName(site));
  const whole = unfiltered(site);
  const overall = ` Without the filters it is graded “${words(whole.grade)}”: ${countsWords(whole.counts)}.`;
  const row = listed.find((each) => each.site === site);
  if (!row || !HEADLINES[row.grade]) {
    return answerLine("filtered", "Filtered out", name, ` was tested, but ${whyHidden(site, selection)}.`, overall, clearButton(site));
  }
  const where = network ? networkName(network) : plural(row.networks.size, "network");
  const incident = incidentsOf(row, selection).at(-1);
  return answerLine(row.grade, HEADLINES[row.grade] + (view.mechanism && ` (${view.mechanism})`), name,
    `, tested on ${where}: ${countsWords(row.counts)}.`,
    incident && ` ${startHeadline(incident)}. ${endHeadline(incident)}.`,
    row.grade !== whole.grade && overall,
    " ", linkButton(`answer:${site.id}`, () => openSite(site), "See the evidence"));
}

function notTested({ search, country, view }) {
  const elsewhere = [...COUNTRIES.values()].filter((other) => other !== country && searchSites(other.sites, view.search).exact.length);
  return answerLine("untested", REPORT.has_every_site ? "Not tested" : "Not tested, or left out of this report",
    `this report has no measurement in ${countryName(country.code)} of ${search.isHost ? "" : "any name with "}`, isolated(search.name),
    ", so it cannot say whether that is blocked.",
    elsewhere.map(({ code }) => [" ", linkButton(`tested:${code}`, () => change({ country: code }), `See it in ${countryName(code)}`)]));
}

function searchAnswer(selection) {
  const { search, listed } = selection;
  if (!search) return null;
  const answered = search.exact.length || search.isHost || search.all.length > MOST_ANSWERS ? search.exact : search.all;
  const others = search.all.filter((site) => !answered.includes(site));
  const shown = listed.filter((row) => !answered.includes(row.site)).length;
  const hidden = others.length - shown;
  return [
    answered.map((site) => siteAnswer(site, selection)),
    !answered.length && (search.isHost || !others.length) && notTested(selection),
    others.length && quiet(
      `Tested under a similar name: ${sitesWords(others)}. The figures below count those that pass the filters. `,
      hidden && [`Filtered out: ${number(hidden)}. `, linkButton("clear:similar", () => change(NO_FILTERS), "Show them without the filters")]),
  ];
}
