-- Grades each site that failed: on each network and on all (NULL), by each mechanism and by any (NULL).
-- A series is one URL on one network, since a censor may block a site's HTTP and leave its HTTPS, or one page.

-- `telling` is the outcome of the rows that give a site's reasons.
CREATE OR REPLACE TEMP TABLE flagged AS
WITH unproven_sites AS (
    SELECT country, site, 2 * sum(unproven) > sum(blocked) AS mostly
    FROM parts WHERE mechanism IS NULL GROUP BY ALL HAVING sum(unproven) > 0
)
SELECT failed.country, failed.site, bool_or(is_app) AS is_app,
    CASE
        WHEN bool_or(mostly) THEN 'unknown'
        WHEN bool_or(outcome = 'blocked') THEN 'blocked'
        ELSE 'connection_failing'
    END AS telling
FROM (FROM results WHERE verdict = 'blocked' OR unproven) AS failed LEFT JOIN unproven_sites USING (country, site)
WHERE verdict = 'blocked' OR mostly IS NOT NULL
GROUP BY ALL;

-- A witness is one probe on one day. A run is one witness even if it lasts past midnight.
CREATE OR REPLACE TEMP TABLE blocked_rows AS
SELECT country, site, network, url, mechanism, time, extent, outcome = 'blocked' AS counts,
    EXISTS (
        FROM overruled
        WHERE overruled.country = results.country::VARCHAR AND overruled.site IN (results.site::VARCHAR, '*')
            AND coalesce(time >= overruled.first, true) AND coalesce(time <= overruled.last, true)
    ) AS overruled,
    min(hash(probe, day)) OVER (PARTITION BY run) AS witness
FROM results WHERE verdict = 'blocked';

CREATE OR REPLACE TEMP VIEW blocked_ways AS
SELECT * REPLACE (unnest([mechanism::VARCHAR, NULL]) AS mechanism) FROM blocked_rows;

CREATE OR REPLACE TEMP TABLE series AS
SELECT country, site, network, url, count_if(outcome = 'ok' AND NOT is_copy)::INTEGER AS ok,
    min(time) FILTER (outcome = 'ok') AS first_ok, max(time) FILTER (outcome = 'ok') AS last_ok
FROM results SEMI JOIN flagged USING (country, site) WHERE outcome IN ('blocked', 'ok') GROUP BY ALL;

CREATE OR REPLACE TEMP TABLE blocked_series AS
WITH ways AS (
    SELECT country, site, network, url, mechanism, count(*) AS blocked, list(DISTINCT witness) AS witnesses,
        min(time) AS first_blocked, max(time) AS last_blocked
    FROM blocked_ways WHERE counts AND NOT overruled GROUP BY ALL
)
SELECT *,
    -- Blocking is the usual result, or it replaced loading (or loading replaced it) for more than a day.
    2 * blocked > max(blocked) OVER (PARTITION BY country, site, network, url) AND coalesce(
        len(witnesses) > ok
            OR first_blocked::DATE < last_blocked::DATE AND (last_ok < first_blocked OR last_blocked < first_ok),
        false
    ) AS usual
FROM ways JOIN series USING (country, site, network, url);

CREATE OR REPLACE TEMP TABLE grades AS
WITH seen AS (
    SELECT country, site, network::VARCHAR AS network, mechanism, count_if(counts) AS blocked,
        count_if(counts AND extent = 'partial') AS partly, bool_or(overruled) AS overruled
    FROM blocked_ways GROUP BY country, site, mechanism, ROLLUP (network)
), tested AS (
    SELECT country, site, network::VARCHAR AS network, count(*) AS series
    FROM series GROUP BY country, site, ROLLUP (network)
), support AS (
    SELECT country, site, network::VARCHAR AS network, mechanism,
        sum(len(witnesses)) AS sightings, count_if(usual) AS usual_series,
        len(list_distinct(flatten(list(witnesses) FILTER (usual)))) AS witnesses,
        len(list_distinct(flatten(list(witnesses) FILTER (usual AND len(witnesses) > 1)))) AS witnesses_not_alone
    FROM blocked_series GROUP BY country, site, mechanism, ROLLUP (network)
), during AS (
    SELECT flagged.country, flagged.site, network, mechanism,
        sum(blocked) AS blocked, sum(decided) AS decided, sum(unproven) AS unproven
    FROM parts JOIN flagged ON parts.country = flagged.country::VARCHAR AND parts.site = flagged.site::VARCHAR
    GROUP BY flagged.country, flagged.site, mechanism, ROLLUP (network)
), scopes AS (
    SELECT country, site, network, mechanism FROM seen UNION SELECT country, site, network, mechanism FROM during
)
SELECT scopes.*,
    CASE
        WHEN coalesce(seen.blocked, 0) + unproven > 1 THEN 'repeated'
        WHEN 2 * usual_series >= series AND witnesses >= 2 THEN 'repeated'
        -- Among dozens of thinly measured networks, chance leaves a few with one failure. A poor server fails
        -- often everywhere, and some of its failures fall together.
        WHEN witnesses_not_alone >= greatest(3, sightings / 4) THEN 'repeated'
        WHEN overruled THEN 'dismissed'
        WHEN seen.blocked > 1 THEN 'sporadic'
        WHEN seen.blocked = 1 OR unproven = 1 THEN 'single'
        WHEN series IS NULL THEN 'connection_failing'
    END AS evidence,
    coalesce(2 * partly > seen.blocked, false) AS partial,
    during.blocked::BIGINT AS blocked_during, during.decided::BIGINT AS decided_during,
    coalesce(unproven, 0)::BIGINT AS unproven
FROM scopes
LEFT JOIN seen ON {seen}
LEFT JOIN support ON {support}
LEFT JOIN during ON {during}
LEFT JOIN tested ON tested.country = scopes.country AND tested.site = scopes.site
    AND tested.network IS NOT DISTINCT FROM scopes.network
WHERE evidence IS NOT NULL;

DROP VIEW blocked_ways;
DROP TABLE blocked_rows;
DROP TABLE series;
