-- Numbers what the page lists. An `id` is a position in the list, which cells and examples refer to.

CREATE OR REPLACE TEMP VIEW page_results AS FROM results WHERE outcome != 'error';

CREATE OR REPLACE TEMP TABLE page_url_counts AS
SELECT country, site, url, count_if(verdict = 'blocked') AS blocked, count(*) AS measurements,
    min(test_name) FILTER (is_app) AS app, bool_or(from_ooni) AS from_ooni
FROM page_results GROUP BY ALL;

-- Past the limits, the sites with the weakest evidence are left out.
CREATE OR REPLACE TEMP TABLE page_sites AS
WITH sites AS (
    SELECT country, site, min(app) AS app, bool_or(from_ooni) AS from_ooni, sum(measurements) AS measurements
    FROM page_url_counts GROUP BY ALL
), kept AS (
    SELECT sites.* FROM sites
    LEFT JOIN (
        SELECT country, site, list_position(['repeated', 'sporadic', 'single'], evidence) AS rank
        FROM grades WHERE network IS NULL AND mechanism IS NULL
    ) USING (country, site)
    WINDOW ranked AS (ORDER BY app IS NULL, rank NULLS LAST, measurements DESC, sites.country, sites.site)
    QUALIFY row_number() OVER ranked <= getvariable('most_sites')
        AND sum(measurements) OVER ranked - measurements < getvariable('most_measurements')
)
SELECT row_number() OVER (ORDER BY country, site) - 1 AS id, * FROM kept;

-- `shown_id` is 0 for a URL that the page does not name. Sites take turns, each with its most blocked URL.
CREATE OR REPLACE TEMP TABLE page_urls AS
WITH turns AS (
    SELECT page_sites.id AS site_id, country, site, url, blocked,
        row_number() OVER (PARTITION BY site_id ORDER BY blocked DESC, urls.measurements DESC, url) AS turn
    FROM page_url_counts AS urls JOIN page_sites USING (country, site)
), places AS (
    SELECT *, row_number() OVER (ORDER BY blocked = 0, turn, blocked DESC, site_id) AS place FROM turns
)
SELECT row_number() OVER (ORDER BY site_id, turn) - 1 AS id, country, site, url, site_id,
    if(place <= getvariable('most_urls'), place, 0) AS shown_id
FROM places;

-- One pass over the results gives the three lists below, and the hours of outages.
CREATE OR REPLACE TEMP TABLE page_network_days AS
SELECT country, network, day, outcome, verdict, mechanism,
    count(*) AS measurements, min(time) AS first, max(time) AS last
FROM page_results GROUP BY ALL;

CREATE OR REPLACE TEMP TABLE page_networks AS
SELECT row_number() OVER (ORDER BY country, network) - 1 AS id, country, network
FROM page_network_days GROUP BY country, network;

CREATE OR REPLACE TEMP TABLE page_days AS
SELECT row_number() OVER (ORDER BY day NULLS LAST) - 1 AS id, day FROM page_network_days GROUP BY day;

CREATE OR REPLACE TEMP TABLE page_kinds AS
SELECT row_number() OVER (ORDER BY mechanism, outcome, verdict) - 1 AS id,
    outcome, verdict, mechanism
FROM page_network_days GROUP BY outcome, verdict, mechanism;
