-- Sets aside the silent rows of a probe or a network whose whole connection was failing.

CREATE VIEW attempts AS
SELECT id, key, country, network, run, site, time, seconds, silent, date_trunc('hour', time) AS hour
FROM all_columns WHERE verdict IN ('blocked'::verdict_value, 'ok'::verdict_value, 'unknown'::verdict_value);

CREATE TABLE silences AS FROM attempts WHERE silent;

CREATE TABLE suspect_runs AS
SELECT run, sites, silences >= 0.9 * count(*) AS failing
FROM attempts JOIN (
    SELECT run, count(DISTINCT site) AS sites, count(*) AS silences FROM silences GROUP BY run HAVING sites >= 5
) USING (run)
GROUP BY run, sites, silences;

CREATE TABLE failing AS
SELECT id FROM silences WHERE run IN (SELECT run FROM suspect_runs WHERE failing)
UNION ALL
SELECT id FROM silences
SEMI JOIN (
    SELECT country, network, hour FROM attempts GROUP BY ALL HAVING avg(silent::INTEGER) >= 0.9
) AS hours ON silences.country = hours.country AND silences.network = hours.network
    AND silences.hour IS NOT DISTINCT FROM hours.hour
QUALIFY count(DISTINCT site) OVER (PARTITION BY country, network, hour) >= 10;

INSERT INTO failing
SELECT unnest(list(id)) FROM (
    -- Where a spreadsheet has dropped the seconds, the file's order is the best that is known.
    SELECT id, run, site, silent, sum((NOT silent)::INTEGER) OVER (
        PARTITION BY run ORDER BY time, if(seconds > 0, id::UBIGINT, key) ROWS UNBOUNDED PRECEDING
    ) AS stretch
    FROM attempts WHERE run IN (SELECT run FROM suspect_runs WHERE sites >= 20 AND NOT failing)
)
WHERE silent GROUP BY run, stretch HAVING len(list_distinct(list(site))) >= 20;

UPDATE measurements SET outcome = 'connection_failing' WHERE id IN (SELECT id FROM failing);

DROP TABLE failing;
DROP TABLE suspect_runs;
DROP TABLE silences;
DROP VIEW attempts;
