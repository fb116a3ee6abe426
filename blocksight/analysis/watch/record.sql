BEGIN IMMEDIATE;

CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

-- Each file that was read whole, with a stamp that changes when the file does.
CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, stamp TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS incidents (
    id TEXT PRIMARY KEY,
    -- Rises above all others when the incident, its detail or its decisions change.
    revision INTEGER NOT NULL,
    triage TEXT NOT NULL DEFAULT 'open',
    -- What people were last told: that it is open, ended or retracted. NULL if nothing.
    told TEXT,
    body BLOB NOT NULL,
    detail BLOB
);
CREATE INDEX IF NOT EXISTS incidents_by_revision ON incidents (revision, id);

CREATE TABLE IF NOT EXISTS decisions (
    number INTEGER PRIMARY KEY,
    incident_id TEXT NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS decisions_by_incident ON decisions (incident_id);

CREATE TABLE IF NOT EXISTS events (
    number INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    key TEXT NOT NULL UNIQUE,
    published_at TEXT NOT NULL,
    incident_id TEXT,
    state TEXT,
    since TEXT,
    printed INTEGER NOT NULL DEFAULT 0,
    -- new: not yet in a message. due: some destination lacks it. done. quiet: it gets no message.
    stage TEXT NOT NULL DEFAULT 'new'
);
CREATE INDEX IF NOT EXISTS events_by_incident ON events (incident_id);
CREATE INDEX IF NOT EXISTS events_by_stage ON events (stage);
CREATE INDEX IF NOT EXISTS events_by_printed ON events (printed);

CREATE TABLE IF NOT EXISTS deliveries (
    event INTEGER NOT NULL,
    -- A salted hash of the URL, and the recipient's place in it.
    destination TEXT NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    -- The tries that may have reached somebody.
    risks INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (event, destination)
) WITHOUT ROWID;

COMMIT;
