-- Counts the rows in each of `spans`: one network's part in an incident, by one mechanism or (NULL) by any.

CREATE OR REPLACE TEMP TABLE parts AS
WITH listed AS (
    -- An allow-list blocks every site but those that still load. A site's own incident says more.
    SELECT DISTINCT number, spans.country, results.site::VARCHAR AS site, spans.network, "first", "last", true AS main,
        unnest([results.mechanism::VARCHAR, NULL]) AS mechanism
    FROM results JOIN (FROM spans WHERE site = '*') AS spans USING (country, network)
    WHERE outcome = 'blocked' AND time BETWEEN "first" AND "last" AND NOT list_contains(spared, results.site::VARCHAR)
        AND (spans.country, results.site::VARCHAR) NOT IN (SELECT (country, site) FROM spans)
), all_spans AS (
    SELECT * EXCLUDE (spared) FROM spans WHERE site != '*' UNION ALL BY NAME FROM listed
), seen AS (
    SELECT number, all_spans.country, all_spans.site, all_spans.network, all_spans.mechanism, main,
        id, time, key, selected, outcome, outcome IN ('blocked', 'ok') AS decided,
        outcome = 'connection_failing' OR (outcome = 'unknown' AND context.unproven) AS unproven,
        outcome = 'blocked' AND coalesce(context.mechanism::VARCHAR = all_spans.mechanism, true) AS blocked
    FROM context JOIN all_spans USING (country, site, network) WHERE time BETWEEN "first" AND "last"
)
SELECT number, country, site, network, mechanism,
    count_if(selected AND blocked) AS blocked, count_if(selected AND decided) AS decided,
    count_if(selected AND seen.unproven) AS unproven,
    arg_min(id, (epoch_ms(time) << 20) + (key >> 44)::BIGINT) FILTER (blocked) AS first_id,
    arg_max(id, (epoch_ms(time) << 20) + (key >> 44)::BIGINT) FILTER (blocked) AS last_id
FROM seen GROUP BY number, country, site, network, mechanism, main
-- Any long block holds a few stray time-outs, which are no way of blocking.
HAVING bool_or(selected AND (seen.blocked OR seen.unproven))
    AND (main OR count_if(seen.blocked) >= greatest(3, count_if(seen.decided) / 4));
