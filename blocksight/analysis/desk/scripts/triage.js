// Sends the team's decisions. The form comes from the watcher, so a published copy has none.

const DRAFT = `note ${location.pathname}`;

/** An incident's page is about one incident. The front page is about those that are ticked and in sight. */
const chosen = () => all("#incident, .row:not([hidden]):has(.pick:checked)");

async function send(what, fields) {
  const form = byId("decide");
  if (form.ariaBusy === "true" || !form.reportValidity()) return false;
  form.ariaBusy = "true";
  let problem;
  try {
    const response = await fetch(address(`${ROOT}triage/${what}`), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...fields, by: byId("by").value }),
      signal: AbortSignal.timeout(PATIENCE_SECONDS * 1000),
    });
    problem = response.ok ? "" : `Not saved: ${(await response.json()).detail}`;
  } catch {
    problem = "The watcher did not answer, so this may not be saved. Your note is still here.";
  }
  await refresh();
  form.ariaBusy = "false";
  byId("outcome").textContent = problem || "Saved.";
  byId("outcome").className = problem ? "problem" : "";
  if (!problem) setTimeout(() => byId("outcome").className || byId("outcome").replaceChildren(), 4000);
  return !problem;
}

async function decide(action) {
  const seen = Object.fromEntries(chosen().map(({ dataset }) => [dataset.id, dataset.triage]));
  const note = byId("note").value;
  if (!(await send("decide", { seen, action, note, public: byId("public").checked }))) return;
  if (byId("note").value === note) byId("note").value = "";
  sessionStorage.setItem(DRAFT, byId("note").value);
  byId("public").checked = false;
  untick();
}

function untick() {
  for (const box of all(".pick")) box.checked = false;
  showChoice();
}

/** Offers only the decisions that would change something. */
function showChoice() {
  if (!byId("decide")) return;
  const rows = chosen();
  byId("decide").hidden = !rows.length;
  byId("chosen").textContent = plural(rows.length, "incident");
  for (const button of all("[data-sets]")) {
    button.disabled = rows.every((row) => row.dataset.triage === button.dataset.sets);
  }
}

let restored = false;

document.addEventListener("updated", () => {
  if (byId("decide") && !restored) {
    byId("by").value = localStorage.getItem("reviewer") ?? byId("by").value;
    byId("note").value = sessionStorage.getItem(DRAFT) ?? "";
    restored = true;
  }
  showChoice();
});
document.addEventListener("listed", showChoice);

addEventListener("input", ({ target }) => {
  if (target.id === "by") localStorage.setItem("reviewer", target.value);
  if (target.id === "note") sessionStorage.setItem(DRAFT, target.value);
  if (target.matches("summary .pick")) {
    for (const box of all(".row:not([hidden]) .pick", target.closest(".wave"))) box.checked = target.checked;
  }
  byId("outcome")?.replaceChildren();
  showChoice();
});

addEventListener("click", ({ target }) => {
  const { action, undo } = target.dataset;
  if (action) decide(action);
  if (undo) send("undo", { incident: document.body.dataset.incident, number: Number(undo) });
  if (target.id === "untick") untick();
});

// Enter in the name's box must neither decide nor leave the page.
addEventListener("submit", (event) => event.preventDefault());
