-- The first and the last measurement of each group: one site on one network, blocked in one way.
-- Every site gets its largest group before any gets two. Rows that were set aside are a last resort.
WITH blocked AS (
    -- `moment` orders by time and then by key. One number is far quicker to compare than a struct.
    SELECT *, outcome = 'connection_failing' AS set_aside,
        ((coalesce(epoch_ms(time), 0) // 1000) << 28) + (key >> 36)::BIGINT AS moment
    FROM page_results WHERE verdict = 'blocked'
), groups AS (
    SELECT country, site, network, mechanism, set_aside, count(*) AS size, max(moment) AS latest,
        arg_min(id, moment) AS first, arg_max(id, moment) AS last, min(time) AS first_time, max(time) AS last_time,
        bool_or(time IS NULL) AS first_is_undated
    FROM blocked GROUP BY ALL
), ranked AS (
    SELECT *, page_sites.id AS site_id,
        row_number() OVER (PARTITION BY site_id ORDER BY set_aside, size DESC, latest DESC) AS turn
    FROM groups JOIN page_sites USING (country, site)
    QUALIFY NOT set_aside OR bool_and(set_aside) OVER (PARTITION BY site_id, network)
), chosen AS (
    SELECT *, count(*) OVER () AS groups FROM ranked ORDER BY turn > 1, size DESC, latest DESC LIMIT $most
), ends AS (
    SELECT *, unnest(list_distinct([first, last])) AS example FROM chosen
)
SELECT example, site_id, page_networks.id, mechanism,
    CASE WHEN example = last THEN last_time WHEN NOT first_is_undated THEN first_time END AS time, groups
FROM ends JOIN page_networks USING (country, network)
ORDER BY site_id, time, page_networks.id, mechanism
