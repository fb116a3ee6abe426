-- Reduces measurements to votes: one for each site, network and hour.
-- A vote rests on its own hour and earlier ones alone, so later rows cannot change it.

-- What one run saw of one site in one hour. URLs are kept as bits, so that a repeated row changes nothing.
CREATE OR REPLACE TEMP VIEW visits AS
WITH seen AS (
    SELECT
        country, site, network,
        CASE WHEN has_run THEN run ELSE hash(network, time) END AS run,
        (epoch_ms(time) // 3600000)::INTEGER AS hour,
        bit_count(bit_or(CASE WHEN verdict = 'blocked' THEN url_bit ELSE 0 END)) AS urls_blocked,
        bit_count(bit_or(CASE WHEN verdict = 'ok' THEN url_bit ELSE 0 END)) AS urls_ok,
        bool_or(verdict = 'down') AS any_down,
        bool_and(silent) AS silent,
        min(mechanism) FILTER (verdict = 'blocked') AS mechanism
    FROM (SELECT *, 1 << (hash(url::VARCHAR) % 31)::INTEGER AS url_bit FROM context)
    WHERE verdict != 'error' AND time IS NOT NULL AND site != ''
    GROUP BY ALL
)
SELECT
    country, site, network, run, hour, silent, mechanism,
    urls_blocked >= greatest(urls_ok, 1) AS blocked,
    urls_ok > urls_blocked AS ok,
    any_down AND urls_blocked + urls_ok = 0 AS down
FROM seen;

CREATE OR REPLACE TEMP TABLE ballots AS
WITH every_visit AS MATERIALIZED (
    FROM visits
), failing_runs AS (
    SELECT run, hour FROM every_visit GROUP BY ALL
    HAVING count_if(silent) >= 5 AND avg(silent::INTEGER) >= 0.9
), first_visits AS (
    -- A run that tries a site again later in the day has already had its say.
    SELECT country, site, network, min(struct_pack(hour, silent, blocked, ok, down, mechanism)) AS visit
    FROM every_visit ANTI JOIN failing_runs USING (run, hour)
    GROUP BY country, site, network, run, hour // 24
)
SELECT
    country, site, network, visit.hour AS hour,
    count(*)::INTEGER AS runs,
    count_if(visit.silent)::INTEGER AS silent,
    count_if(visit.blocked)::INTEGER AS blocked,
    count_if(visit.blocked AND visit.silent)::INTEGER AS blocked_silently,
    count_if(visit.ok)::INTEGER AS ok,
    count_if(visit.down)::INTEGER AS down,
    min(visit.mechanism) FILTER (visit.blocked) AS mechanism
FROM first_visits
GROUP BY ALL;

-- The chance that a site which works gets no answer on a network in an hour, through the network's own fault.
CREATE OR REPLACE TEMP TABLE outages AS
WITH hours AS (
    SELECT
        country, network, hour,
        count(*) AS sites,
        sum((silent / runs)::DECIMAL(5, 4)) AS silent_sites,
        bit_or(CASE WHEN silent > 0 THEN 1::HUGEINT << (hash(site::VARCHAR) % 127) ELSE 0 END) AS silent_bits
    FROM ballots GROUP BY ALL
), with_usual AS (
    -- Standing blocks silence the same share of the list every hour, which is no outage.
    SELECT *, coalesce(
        sum(silent_sites) FILTER (silent_sites < 0.8 * sites OR sites < 5) OVER past
        / sum(sites) FILTER (silent_sites < 0.8 * sites OR sites < 5) OVER past,
        0
    ) AS usual
    FROM hours
    WINDOW past AS (PARTITION BY country, network ORDER BY hour RANGE BETWEEN 720 PRECEDING AND 12 PRECEDING)
), spans AS (
    SELECT
        country, network, hour, usual, span,
        sum(sites) OVER recent AS sample,
        sum(silent_sites) OVER recent / sample AS share,
        bit_count(bit_or(silent_bits) OVER recent) AS different_sites
    FROM with_usual, unnest([1, 2, 4, 8, 16]) AS lengths(span)
    WINDOW recent AS (PARTITION BY country, network, span ORDER BY hour ROWS span - 1 PRECEDING)
), judged AS (
    -- Where an hour holds few sites, look back just far enough to tell.
    SELECT country, network, hour, arg_min(
        CASE
            WHEN different_sites < 5 THEN 0
            WHEN share >= 0.9 THEN 1
            ELSE (share - 2 * sqrt(share * (1 - share) / sample) - usual) / greatest(1 - usual, 0.1)
        END,
        span
    ) AS outage
    FROM spans WHERE sample >= 12 OR span = 16 OR (different_sites >= 5 AND share >= 0.9)
    GROUP BY ALL
)
FROM judged WHERE outage > 0;
