// What comes before any single site: outages, allow-lists, waves and days without measurements.

const MOST_OPEN_EVENTS = 3;

function eventCard(event) {
  const facts = Object.entries(event.facts).map(([name, text]) => [make("dt", {}, name), make("dd", {}, isolated(text))]);
  const links = Object.entries(event.links).map(([name, href]) => outsideLink(href, name));
  const showWave = () => {
    change({ ...NO_FILTERS, search: event.id });
    byId("findings").scrollIntoView();
  };
  return make("article", { class: `event ${event.kind}` },
    make("h2", {}, isolated(event.headline)),
    make("dl", {}, facts),
    make("p", { class: "examples" }, links, event.kind === "wave" && linkButton(`wave:${event.id}`, showWave, "Show its sites")),
    event.caution && quiet(event.caution));
}

function eventCards({ country }) {
  const rest = country.events.slice(unfolded.printing ? Infinity : MOST_OPEN_EVENTS);
  return [
    make("div", { class: "event-cards" }, country.events.slice(0, country.events.length - rest.length).map(eventCard)),
    rest.length && make("details", {},
      make("summary", {}, `${plural(rest.length, "more event")}`),
      make("div", { class: "event-cards" }, rest.map(eventCard))),
    country.dark_words && make("p", { class: "caution" }, country.dark_words),
  ];
}

/** Never good news where little could be seen. */
function nothingBlocked({ country, counts }) {
  if (country.has_gaps || 2 * (counts[UNKNOWN] + counts[FAILING]) > sum(counts)) return REPORT.words.too_little;
  return counts[BLOCKED] ? REPORT.words.no_finding : REPORT.words.nothing_blocked;
}
