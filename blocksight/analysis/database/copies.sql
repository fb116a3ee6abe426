-- Leaves one row for each measurement in `measurements`, and lists the others in `losers`.

-- A row whose time a spreadsheet has shortened takes the exact time of its original, if that is here too.
UPDATE measurements SET time = originals.time, seconds = 0
FROM (
    SELECT short.id, exact.time
    FROM (
        SELECT *, row_number() OVER (
            PARTITION BY file, model_version, fingerprints_version, subject, time, uid ORDER BY id
        ) AS turn
        FROM measurements WHERE seconds > 0
    ) AS short
    JOIN (SELECT subject, time, uid FROM measurements WHERE seconds = 0) AS exact
        ON exact.subject = short.subject AND exact.time::DATE = short.time::DATE
        AND exact.time >= short.time AND exact.time < short.time + to_seconds(short.seconds)
    WHERE coalesce(exact.uid = short.uid, true)
    QUALIFY dense_rank() OVER (PARTITION BY short.id ORDER BY exact.time) = if(short.uid = exact.uid, 1, turn)
) AS originals
WHERE measurements.id = originals.id;

CREATE TABLE repeats AS
SELECT id, file, subject, time, seconds, uid, has_run, verdict, reason_hash,
    release, model_version, fingerprints_version
FROM measurements WHERE subject IN (SELECT subject FROM measurements GROUP BY ALL HAVING count(*) > 1);

-- Rows with the same subject and time are one measurement, unless their uids differ. Where neither a uid
-- nor a run and an exact time name them, the rows of one run are different ones, and runs pair off.
CREATE TABLE alike AS
SELECT id, file, subject, time, seconds, verdict, release, model_version, fingerprints_version, reason_hash,
    CASE
        WHEN uid IS NOT NULL THEN dense_rank() OVER (PARTITION BY subject, time ORDER BY uid NULLS LAST)
        WHEN has_run AND seconds = 0 AND time IS NOT NULL THEN 1
        ELSE row_number() OVER (
            PARTITION BY subject, time, file, model_version, fingerprints_version, uid
            ORDER BY verdict, reason_hash, id
        )
    END AS twin
FROM repeats
WHERE hash(subject, time) IN (SELECT hash(subject, time) FROM repeats GROUP BY ALL HAVING count(*) > 1);

CREATE TABLE losers AS
SELECT id, first(id) OVER best AS winner, verdict != first(verdict) OVER best AS disagrees
FROM alike
WINDOW best AS (
    PARTITION BY subject, time, twin
    ORDER BY verdict = 'error', release DESC, fingerprints_version = 'none',
        list_position(['ok', 'down', 'unknown', 'blocked'], verdict::VARCHAR),
        model_version, fingerprints_version, reason_hash, id
)
QUALIFY id != winner;

DELETE FROM measurements WHERE id IN (SELECT id FROM losers);

UPDATE measurements SET twin = alike.twin, is_copy = alike.seconds = 0
FROM alike WHERE measurements.id = alike.id AND alike.twin > 1;

-- One person who tries a URL again and again adds no evidence after the third time.
UPDATE measurements SET is_copy = true WHERE id IN (
    SELECT id FROM repeats ANTI JOIN losers USING (id) WHERE has_run
    QUALIFY row_number() OVER (PARTITION BY subject, time::DATE ORDER BY time, uid, id) > 3
);

DROP TABLE alike;
DROP TABLE repeats;
