CREATE VIEW all_columns AS
SELECT *, time::DATE AS day, hash(subject, time, twin) AS key, wanted AND coalesce({in_period}, false) AS selected
FROM measurements;

CREATE VIEW context AS
SELECT * EXCLUDE (file, seconds, subject, uid, reason_hash, is_current, wanted, twin) FROM all_columns;

CREATE VIEW results AS FROM context WHERE selected;
