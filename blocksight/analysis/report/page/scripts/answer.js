// Answers a search in a sentence, so that an empty table is never taken for "not blocked".

const MOST_ANSWERS = 3;

const HEADLINES = {
  repeated: "Blocked repeatedly",
  sporadic: "Blocked more than once, but too seldom or by too few probes for a finding",
  single: "Blocked once, which is not a finding",
  connection_failing: "Tested only while the probe's whole connection was failing",
  dismissed: "No finding, since its incident was dismissed or withdrawn",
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
  const { view, network, listed, search } = selection;
  const name = isolated(siteName(site));
  const whole = unfiltered(site);
  const overall = ` Without the filters it is graded “${words(whole.grade)}”: ${countsWords(whole.counts)}.`;
  const row = listed.find((each) => each.site === site);
  if (!row || !HEADLINES[row.grade]) {
    return answerLine("filtered", "Filtered out", name, ` was tested, but ${whyHidden(site, selection)}.`, overall, clearButton(site));
  }
  const where = network ? networkName(network) : plural(row.networks.size, "network");
  const incident = blocksOf(row, selection).findLast((block) => !search?.id || [block.id, block.wave].includes(search.id));
  const lastTested = measuredDays(row, selection).tested.at(-1);
  const qualifiers = [...row.qualifiers, view.mechanism].filter(Boolean).join(", ");
  const corrected = correctionWords(row, selection);
  return answerLine(row.grade, HEADLINES[row.grade] + (qualifiers && ` (${qualifiers})`), name,
    `, tested on ${where}. `,
    incident
      ? `${duringWords(incident)}. ${startHeadline(incident)}. ${endHeadline(incident)}.`
      : `In all, ${countsWords(row.counts)}.${lastTested ? ` The last decided one is of ${lastTested}.` : ""}`,
    corrected && ` ${corrected}`,
    row.grade !== whole.grade && overall,
    " ", linkButton(`answer:${site.id}`, () => openSite(site), "See the evidence"));
}

const countryButtons = (countries) => countries.map(({ code }) =>
  [" ", linkButton(`tested:${code}`, () => change({ country: code }), `See it in ${countryName(code)}`)]);

function notTested({ search, country, view }) {
  const elsewhere = [...COUNTRIES.values()].filter((other) => other !== country && searchSites(other.sites, view.search).exact.length);
  return answerLine("untested", REPORT.has_every_site ? "Not tested" : "Not tested, or left out of this report",
    `this report has no measurement in ${countryName(country.code)} of ${search.isHost ? "" : "any name with "}`, isolated(search.name),
    ", so it cannot say whether that is blocked.",
    countryButtons(elsewhere),
    search.longer.slice(0, MOST_ANSWERS).map((site) =>
      [" ", linkButton(`longer:${site.id}`, () => change({ search: site.name }), "Did you mean ", isolated(siteName(site)), "?")]));
}

/** For an id that names no site in this country. */
function idAnswer({ search: { id }, country }) {
  const eventIn = ({ events }) => events.find((event) => event.id === id);
  if (eventIn(country)) return eventCard(eventIn(country));
  const overruled = REPORT.overruled.find((each) => each.id === id);
  if (overruled) return answerLine("dismissed", "No finding", `incident ${id}, of `, isolated(overruled.site), `, was ${overruled.state}.`);
  const elsewhere = [...COUNTRIES.values()].filter((other) => eventIn(other) || searchSites(other.sites, id).exact.length);
  const place = elsewhere.length ? countryName(country.code) : "this report";
  return answerLine("untested", "Not found", `there is no incident ${id} in ${place}.`, countryButtons(elsewhere));
}

function searchAnswer(selection) {
  const { search, listed, country, view } = selection;
  // A link to a site must say what became of it, also where that is no finding.
  const linked = !search && country.sites.find((site) => site.name === view.site);
  if (linked && !listed.some((row) => row.site === linked && hasBlockedResult(row.grade))) return siteAnswer(linked, selection);
  if (!search) return null;
  if (search.id && !search.all.length) return idAnswer(selection);
  if (search.id && search.all.length > MOST_ANSWERS) return answerLine("repeated", "A wave", `${sitesWords(search.all)}, listed below.`);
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
