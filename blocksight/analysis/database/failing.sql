-- Sets aside the rows of a probe whose whole connection was failing, or was caught by a portal.
-- A row is judged by those within some 20 minutes of it, so a watcher's slice gives the same answer.

CREATE VIEW attempts AS
SELECT *, silent OR impostor IS NOT NULL AS cut_off,
    -- Bits count distinct sites cheaply, and closely enough up to the few dozen that matter.
    1::UBIGINT << (hash(site::VARCHAR) % 64)::UBIGINT AS site_bit
FROM all_columns WHERE verdict IN ('blocked'::verdict_value, 'ok'::verdict_value, 'unknown'::verdict_value);

-- How each run fared around each slot of ten minutes. The detector reads this too.
CREATE TABLE run_slots AS
WITH slots AS (
    SELECT run, slot, count(*) AS tried, count_if(cut_off) AS cut_off, count_if(verdict = 'ok') AS loaded,
        count_if(verdict = 'blocked' OR silent) AS failed, bit_or(site_bit) AS bits,
        list(DISTINCT site) FILTER (cut_off)[:5] AS cut_off_sites
    FROM attempts GROUP BY run, slot
)
SELECT run, slot,
    bit_count(bit_or(bits) OVER near) AS sites,
    (sum(loaded) OVER near)::INTEGER AS loaded,
    (sum(failed) OVER near)::INTEGER AS failed,
    sum(cut_off) OVER near >= 0.9 * sum(tried) OVER near
        AND len(list_distinct(flatten(list(cut_off_sites) OVER near))) >= 5 AS failing
FROM slots
WINDOW near AS (PARTITION BY run ORDER BY slot RANGE BETWEEN 2 PRECEDING AND 2 FOLLOWING)
QUALIFY sites > 1;

CREATE TABLE failing AS
SELECT id FROM attempts SEMI JOIN (FROM run_slots WHERE failing) USING (run, slot) WHERE cut_off;

-- Where each row is a run of its own, only the network shows that they belong together.
INSERT INTO failing
SELECT unnest(list(id) FILTER (silent)) FROM attempts ANTI JOIN run_slots USING (run, slot)
GROUP BY country, network, slot // 6
HAVING avg(silent::INTEGER) >= 0.9 AND count(DISTINCT site) FILTER (silent) >= 10;

-- A connection that drops in the middle of a run.
INSERT INTO failing
SELECT unnest(list(id)) FROM (
    -- Where a spreadsheet has dropped the seconds, the file's order is the best that is known.
    SELECT id, run, site, silent, sum((NOT silent)::INTEGER) OVER (
        PARTITION BY run ORDER BY time, if(seconds > 0, id::UBIGINT, key) ROWS UNBOUNDED PRECEDING
    ) AS stretch
    FROM attempts WHERE run IN (SELECT run FROM run_slots WHERE failed >= 20 AND NOT failing)
)
WHERE silent GROUP BY run, stretch HAVING len(list_distinct(list(site))) >= 20;

UPDATE measurements SET outcome = 'connection_failing' WHERE id IN (SELECT id FROM failing);

DROP TABLE failing;
DROP VIEW attempts;
