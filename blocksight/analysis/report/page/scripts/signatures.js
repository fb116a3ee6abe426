// How the censor shows itself: the addresses, issuers, redirects and pages that many blocks share.

function signatureTable({ country, scope }) {
  const items = REPORT.signatures.listed.filter((each) => each.country === country.code && each.scope === scope);
  if (!items.length) return quiet("No signature is shared widely enough to be listed here.");
  const column = (head, kind) => ({ head, kind, cell: (item) => isolated(item[head.toLowerCase()]) });
  const isNew = ({ fingerprint }) => fingerprint === "new";
  const columns = [
    { head: "Signature", kind: "name", cell: ({ kind, signature }) => [make("b", {}, isolated(signature)), small(kind)] },
    { head: "Fingerprint", cell: (item) => (isNew(item) ? badge("new") : isolated(item.fingerprint)) },
    column("Blocked", "number"),
    column("Sites"),
    column("Networks"),
    column("Seen", "tight"),
    { head: "Example", kind: "example", cell: ({ link, reason }) => small(outsideLink(link, isolated(reason))) },
  ];
  const save = () =>
    saveCsv(`fingerprints-${country.code}`, [REPORT.signatures.columns, ...items.filter(isNew).map((each) => each.saved)]);
  return [
    pagedTable({ name: "signatures", columns, items, step: 6 }),
    items.some(isNew) && make("p", { class: "pager" }, make("button", { id: "save-fingerprints", click: save }, "Save the new ones as CSV")),
  ];
}
