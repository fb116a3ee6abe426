// How the censor shows itself: the addresses, issuers, redirects and pages that many blocks share.

function downloadFingerprints(signatures, { country }) {
  saveCsv(`fingerprints-${country.code}`, [REPORT.signatures.columns, ...signatures.map((each) => each.fingerprint)]);
}

function signatureTable(selection) {
  const { country, scope } = selection;
  const items = REPORT.signatures.listed.filter((each) => each.country === country.code && each.scope === scope);
  if (!items.length) return quiet("No signature is shared widely enough to be listed here.");
  const cellColumn = (head, index, kind) => ({ head, kind, cell: ({ cells }) => isolated(cells[index]) });
  const name = ({ cells: [kind, value] }) => [make("b", {}, isolated(value)), small(kind)];
  const columns = [
    { head: "Signature", kind: "name", cell: name },
    { head: "Fingerprint", cell: ({ is_new, cells }) => (is_new ? badge("new") : isolated(cells[2])) },
    cellColumn("Blocked", 3, "number"),
    cellColumn("Sites", 4),
    cellColumn("Networks", 5),
    cellColumn("Seen", 6, "tight"),
    { head: "Example", kind: "example", cell: ({ link, reason }) => small(outsideLink(link, isolated(reason))) },
  ];
  const fresh = items.filter((each) => each.is_new);
  return [
    pagedTable({ name: "signatures", columns, items, step: 6 }),
    fresh.length && make("p", { class: "pager" },
      make("button", { id: "save-fingerprints", click: () => downloadFingerprints(fresh, selection) }, "Save the new ones as fingerprints"),
      small("Open the examples, and delete the rows that you doubt, before --fingerprints reads the file.")),
  ];
}
