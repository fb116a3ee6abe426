-- One vote for each site that a run tried in an hour, in the order of time. The columns are those of `Vote`.
WITH tries AS (
    SELECT *, 1 << (hash(url::VARCHAR) % 31)::INTEGER AS url_bit,
        verdict = 'blocked' OR (unproven AND NOT labelled) AS has_failed,
        if(has_run, run, hash(network, time)) AS outing
    FROM context
    WHERE verdict != 'error' AND site != '' AND time >= $since AND time < $until
), visits AS (
    -- URLs are kept as bits, so that trying one again changes nothing.
    SELECT country, site, network, outing, min(probe) AS probe, bool_or(device IS NOT NULL) AS is_device,
        bit_count(bit_or(if(has_failed, url_bit, 0))) AS failed_urls,
        bit_count(bit_or(if(verdict = 'ok', url_bit, 0))) AS ok_urls,
        CASE
            WHEN failed_urls >= greatest(ok_urls, 1) THEN if(bool_or(verdict = 'blocked'), 1, 2)
            WHEN ok_urls > 0 THEN 0
            ELSE if(bool_or(verdict = 'down'), 3, 4)
        END AS finding,
        epoch_ms(coalesce(
            if(finding IN (1, 2), min(time) FILTER (has_failed), min(time) FILTER (verdict = 'ok')), min(time)
        )) // 1000 AS second,
        count_if(has_failed AND NOT is_copy)::INTEGER AS failures,
        count_if(verdict = 'ok' AND NOT is_copy)::INTEGER AS loads,
        min(mechanism) FILTER (verdict = 'blocked') AS mechanism,
        min(failure) FILTER (has_failed) AS failure,
        min(extent) FILTER (has_failed) AS extent,
        min(impostor) AS impostor,
        bool_or(outcome = 'connection_failing') AS set_aside,
        -- A label says that a site is not censored, which does not make it one that an allow-list lets through.
        bool_or(labelled) AND finding = 0 AS is_excused
    FROM tries GROUP BY country, site, network, outing, slot // 6
)
SELECT second, country::VARCHAR, site::VARCHAR, network::VARCHAR, outing, probe, is_device,
    finding, finding IN (1, 2), failures, loads,
    coalesce(mechanism::VARCHAR, failure::VARCHAR, ''), coalesce(extent::VARCHAR = 'partial', false),
    coalesce(impostor, 0), set_aside, coalesce(loaded, 0), coalesce(failed, 0),
    coalesce(sites >= 5 AND NOT is_excused, false) AS is_whole_run,
    is_whole_run AND failed > 0 AND failed >= 0.7 * (failed + loaded)
FROM visits LEFT JOIN run_slots ON run_slots.run = outing AND run_slots.slot = second // 600
ORDER BY second, country, network, site, finding, outing
