// Incidents: when each block began and ended, with the measurements that fix those dates.

const sightingLink = (label, { time, network, link }) =>
  outsideLink(link, `${label} `, make("span", { class: "tight" }, minuteOf(time)), " on ", isolated(network));

/** A day if both measurements are from it, and otherwise the two days. */
function between(before, after) {
  const [from, to] = [dayOf(before.time), dayOf(after.time)];
  return from === to ? `on ${from}` : `between ${from} and ${to}`;
}

/** An earlier measurement may have been undecided, so the first blocked one is not called the first of all. */
function startHeadline({ last_clean: clean, first_blocked: blocked, took_over }) {
  if (took_over) return `Blocked in this way from ${dayOf(blocked.time)}, and in another before`;
  return clean ? `Began ${between(clean, blocked)}` : `Start unknown; first seen blocked on ${dayOf(blocked.time)}`;
}

function endHeadline({ state, last_blocked: blocked, first_clean: clean, gave_way }) {
  if (clean) return `Ended ${between(blocked, clean)}`;
  const day = dayOf(blocked.time);
  if (gave_way) return `Blocked in this way until ${day}, and in another after`;
  return {
    ongoing: `Still blocked on ${day}`,
    stale: `Blocked on ${day}, and no longer measured`,
    ended: `Last seen blocked on ${day}; the incident has ended`,
  }[state];
}

function startWords(incident) {
  const { last_clean: clean, first_blocked: blocked } = incident;
  return make("div", { class: "dates" },
    make("b", {}, startHeadline(incident)),
    clean && sightingLink("last clean", clean),
    sightingLink("first blocked", blocked));
}

function endWords(incident) {
  const { last_blocked: blocked, first_clean: clean } = incident;
  return make("div", { class: "dates" },
    make("b", {}, endHeadline(incident)),
    sightingLink("last blocked", blocked),
    clean && sightingLink("first clean", clean));
}

const networksWords = (names) => (names.length > 2 ? plural(names.length, "network") : LISTS.format(names));

/** "dns.bogon on 3 networks". */
const howWords = ({ mechanism, mixed, partial, networks }) =>
  [partial && "partly, ", isolated(mechanism), mixed && " and others", " on ", isolated(networksWords(networks))];

function duringWords({ during: [blocked, total], unproven }) {
  const rate = `${number(blocked)} of ${plural(total, "measurement")} blocked while it lasted`;
  return unproven ? `${rate}, counting ${plural(unproven, "failure")} with no control or at a failing resolver` : rate;
}

function incidentSentence(incident) {
  return make("div", { class: "incident" },
    make("p", {}, !incident.gave_way && badge(incident.state), " ", howWords(incident), `. ${duringWords(incident)}. `,
      small(`Incident ${incident.id}`)),
    startWords(incident),
    endWords(incident));
}

/** Solid from the first blocked measurement to the last, and pale where the block may reach. */
function incidentBar(incident, axis) {
  function span(kind, from, to) {
    const start = Math.min(0.995, axis.place(from.time));
    return draw("rect", { class: kind, x: percent(start), width: percent(Math.max(0.005, axis.place(to.time) - start)), height: "100%" });
  }
  const { last_clean: before, first_blocked: first, last_blocked: last, first_clean: after } = incident;
  return draw("svg", { class: "span", "aria-hidden": true },
    draw("rect", { class: "track", y: "45%", width: "100%", height: "10%" }),
    span("reach", before ?? first, after ?? last),
    span("is-blocked", first, last));
}

/** Opens a site from another table. `row` tells it from the site's other buttons. */
const siteButton = (row, site) => linkButton(`open:${row}:${site.id}`, () => openSite(site), isolated(siteName(site)));

function timeline(selection) {
  const items = selection.listed.flatMap((row) => blocksOf(row, selection).map((incident) => ({ site: row.site, incident })));
  if (!items.length) return quiet("No block here has enough measurements to be dated.");
  // News first: the latest starts, then the blocks that are older than the measurements.
  const began = ({ incident }) => (incident.last_clean || incident.took_over ? milliseconds(incident.first_blocked.time) : 0);
  items.sort((one, other) => began(other) - began(one) || other.incident.during[0] - one.incident.during[0]);

  const axis = timeAxis(selection.country);
  const name = ({ site, incident }) => [
    siteButton(incident.first_blocked.time, site),
    small(howWords(incident)),
  ];
  const columns = [
    { head: "Site or app", kind: "name", cell: name },
    { head: axisLabels(axis, unfolded.printing ? 1 : 3), kind: "when", cell: ({ incident }) => incidentBar(incident, axis) },
    { head: "Start (UTC)", kind: "date", cell: ({ incident }) => startWords(incident) },
    { head: "End (UTC)", kind: "date", cell: ({ incident }) => endWords(incident) },
  ];
  return pagedTable({ name: "incidents", columns, items, step: 6 });
}
