// Applies a view to the report. Every figure is drawn from the one selection that this gives.

/** The first four are those that the command line lists. */
const GRADES = [...REPORT.grades.names, "blocked_another_way", "not_blocked", "undecided"];
const hasBlockedResult = (grade) => GRADES.indexOf(grade) < 4;

/** What the report concluded of a site on `network`, or on all. `rate` is during the block, where that is dated. */
function judged(site, network, { mechanism }, counts) {
  const at = site.grades.get(scopeKey(network, mechanism));
  if (at === undefined) {
    const grade = counts[ANOTHER_WAY] ? "blocked_another_way" : counts[OK] ? "not_blocked" : "undecided";
    return { counts, rate: counts, grade, qualifiers: [] };
  }
  const during = COLUMNS.grade_decided[at] ? blockedOf(COLUMNS.grade_blocked[at], COLUMNS.grade_decided[at] - 1) : null;
  const [partial, unproven] = [COLUMNS.grade_partial[at], COLUMNS.grade_unproven[at]];
  const qualifiers = [partial && "partial", during && 2 * unproven > during[BLOCKED] && "inferred"].filter(Boolean);
  return { counts, during, rate: during ?? counts, grade: GRADES[COLUMNS.grade[at]], partial, unproven, qualifiers };
}

/** A site as measured on `network`, or on all; null if it was not tested there. */
function siteRow(site, network, counter) {
  const series = network ? site.series.filter((each) => each.network === network) : site.series;
  if (!series.length) return null;
  const networks = new Map();
  const counts = noCounts();
  for (const [each, own] of groupBy(series, (one) => one.network)) {
    networks.set(each, judged(site, each, counter, counter.total(own)));
    addCounts(counts, networks.get(each).counts);
  }
  const mechanisms = counts[BLOCKED] ? counter.byMechanism(series) : [];
  return { site, series, networks, mechanisms, ...judged(site, network, counter, counts) };
}

/** The least blocked share that the interval allows. */
const leastShare = ({ counts, rate = counts }) => (rate[BLOCKED] ? wilson(rate)[0] : 0);

/** The strongest evidence first. */
const byEvidence = (one, other) =>
  GRADES.indexOf(one.grade) - GRADES.indexOf(other.grade) || leastShare(other) - leastShare(one);

/** Counting is the slow part. So a country keeps its unfiltered rows, and typing a search reuses the last. */
let lastGraded = { key: null, rows: [] };

function gradedRows(country, network, mechanism, counter) {
  const grade = () => country.sites.map((site) => siteRow(site, network, counter)).filter(Boolean).sort(byEvidence);
  if (!network && !mechanism) return (country.rows ??= grade());
  const key = JSON.stringify([country.code, network?.id, mechanism]);
  if (lastGraded.key !== key) lastGraded = { key, rows: grade() };
  return lastGraded.rows;
}

/** The networks that measured `rows`, those that block the most sites first. */
function networkRows(rows) {
  const found = new Map();
  for (const row of rows) {
    for (const [network, tally] of row.networks) {
      const total = entry(found, network, () => ({ network, counts: noCounts(), tested: 0, repeated: 0 }));
      addCounts(total.counts, tally.counts);
      total.tested++;
      if (tally.grade === "repeated") total.repeated++;
    }
  }
  return [...found.values()].sort((one, other) =>
    other.repeated - one.repeated || leastShare(other) - leastShare(one) || sum(other.counts) - sum(one.counts));
}

/** A site's networks, those that block it first. */
const networksOf = (row) =>
  [...row.networks].map(([network, own]) => ({ network, ...own })).sort(byEvidence);

function networkSpread(row) {
  const counts = [...row.networks.values()].map((tally) => tally.counts);
  return { blocked: counts.filter((each) => each[BLOCKED]).length, tested: counts.filter(decided).length };
}

/** The days with a decided measurement of a site, and those with a blocked one. */
function measuredDays(row, { counter }) {
  const days = counter.byDay(row.series).filter(([day]) => day !== UNDATED);
  const names = (test) => days.filter(([, counts]) => test(counts)).map(([day]) => REPORT.days[day]);
  return { tested: names(decided), blocked: names((counts) => counts[BLOCKED]) };
}

/** `rows` are the sites that the figures count, and `listed` those of them that the tables show. */
function select(view) {
  const country = COUNTRIES.get(view.country);
  const network = country.networks.find((each) => each.asn === view.network) ?? null;
  const counter = new Counter(view.mechanism);
  const search = view.search.trim() ? searchSites(country.sites, view.search) : null;
  const matches = new Set(search?.all);
  const rows = gradedRows(country, network, view.mechanism, counter).filter(({ site, grade }) =>
    (!search || matches.has(site)) &&
    (!view.category || categoryOf(site) === view.category) &&
    (!view.evidence || grade === view.evidence));
  // "Tested, and it works" is an answer to a search, and the first thing that people ask of an app.
  const listed = rows.filter(({ site, grade }) =>
    hasBlockedResult(grade) || view.evidence || site.name === view.site || (!view.mechanism && (search || site.app)));
  if (search) listed.sort((one, other) => search.exact.includes(other.site) - search.exact.includes(one.site));
  return {
    view, country, network, counter, search, rows, listed,
    scope: scopeKey(network, view.mechanism),
    series: rows.flatMap((row) => row.series),
    counts: rows.reduce((total, row) => addCounts(total, row.counts), noCounts()),
    networks: networkRows(rows),
  };
}

/** A site's blocks on the chosen network and by the chosen mechanism, the oldest first. */
const blocksOf = ({ site }, { scope }) => site.blocks.filter((block) => block.scopes.includes(scope))
  .sort((one, other) => milliseconds(one.first_blocked.time) - milliseconds(other.first_blocked.time));

/** A site's examples on the chosen network and of the chosen mechanism, the oldest first. */
const examplesOf = ({ site }, { network, view }) => site.examples.filter((example) =>
  (!network || example.network === network) && (!view.mechanism || example.mechanism === view.mechanism));
