-- Counts the rows in each of `spans`: one network's part in an incident, by one mechanism or (NULL) by any.

CREATE OR REPLACE TEMP TABLE parts AS
WITH listed AS (
    -- An allow-list blocks every site but those that still load. A site's own incident says more.
    SELECT DISTINCT number, spans.country, results.site::VARCHAR AS site, spans.network, "first", "last",
        true AS main, unnest([nullif(results.mechanism::VARCHAR, ''), NULL]) AS mechanism
    FROM results JOIN (FROM spans WHERE site = '*') AS spans USING (country, network)
    WHERE (outcome = 'blocked' OR unproven) AND time BETWEEN "first" AND "last"
        AND NOT list_contains(spared, results.site::VARCHAR)
        AND hash(spans.country, results.site::VARCHAR) NOT IN (SELECT hash(country, site) FROM spans)
), all_spans AS (
    SELECT * EXCLUDE (spared) FROM spans WHERE site != '*' UNION ALL BY NAME FROM listed
), seen AS (
    -- Within an incident, a failure that proves nothing alone counts as blocked, as it does for the detector.
    SELECT number, all_spans.country, all_spans.site, all_spans.network, all_spans.mechanism, main, id, selected,
        (epoch_ms(time) << 20) + (key >> 44)::BIGINT AS moment,
        outcome = 'unknown' AS is_unproven,
        outcome != 'ok' AND coalesce(
            all_spans.mechanism = if(is_unproven, failure::VARCHAR, context.mechanism::VARCHAR), true
        ) AS is_blocked
    FROM context JOIN all_spans USING (country, site, network)
    WHERE time BETWEEN "first" AND "last" AND (outcome IN ('blocked', 'ok') OR (outcome = 'unknown' AND unproven))
)
SELECT number, country, site, network, mechanism,
    count_if(selected AND is_blocked) AS blocked, count_if(selected) AS decided,
    count_if(selected AND is_blocked AND is_unproven) AS unproven,
    arg_min(id, moment) FILTER (is_blocked) AS first_id, arg_max(id, moment) FILTER (is_blocked) AS last_id
FROM seen GROUP BY number, country, site, network, mechanism, main
-- Any long block holds a few stray time-outs, which are no way of blocking.
HAVING blocked > 0 AND (main OR count_if(is_blocked) >= greatest(3, count(*) / 4));
