-- The measurements behind each network's part in an incident. `spans` gives the hours.
WITH decided AS NOT MATERIALIZED (
    SELECT number, {time: time, key: key, id: id} AS sighting, time, verdict, mechanism, run, url, selected,
        (epoch_ms(time) // 3600000) BETWEEN first_hour AND last_hour AS in_span
    FROM context JOIN spans USING (country, site, network)
    WHERE verdict IN ('blocked', 'ok') AND (epoch_ms(time) // 3600000) BETWEEN clear_since AND until_hour
), blocked AS (
    SELECT
        number,
        min(sighting) AS first_blocked,
        max(sighting) AS last_blocked,
        count(DISTINCT run) AS runs,
        bool_or(selected) AS selected
    FROM decided WHERE verdict = 'blocked' AND in_span GROUP BY ALL
), mechanisms AS (
    SELECT number, map(list(mechanism::VARCHAR), list(rows)) AS mechanisms
    FROM (
        SELECT number, mechanism, count(DISTINCT hash(run, url, time)) AS rows
        FROM decided WHERE verdict = 'blocked' AND in_span GROUP BY ALL
    )
    GROUP BY ALL
), bounds AS (
    SELECT number, first_blocked.time AS first, last_blocked.time AS last,
        min(first) OVER (PARTITION BY incident) AS first_anywhere,
        max(last) OVER (PARTITION BY incident) AS last_anywhere
    FROM blocked JOIN spans USING (number)
), clean AS (
    SELECT
        number,
        count(DISTINCT hash(run, url, time)) FILTER (time BETWEEN first AND last) AS ok,
        max(sighting) FILTER (time < first) AS last_clean,
        min(sighting) FILTER (time > last) AS first_clean,
        max(sighting) FILTER (time < first_anywhere) AS last_clean_anywhere,
        min(sighting) FILTER (time > last_anywhere) AS first_clean_anywhere
    FROM decided JOIN bounds USING (number) WHERE verdict = 'ok' GROUP BY ALL
)
SELECT * REPLACE (coalesce(ok, 0) AS ok)
FROM blocked JOIN mechanisms USING (number) LEFT JOIN clean USING (number)
