-- One narrow row for each stored row. Names are ENUMs, and long ids are hashes.
CREATE TABLE measurements AS
SELECT
    id, stored.file, country, network, network_name, resolver, site, url, targets.test_name, is_app,
    coalesce({plain_time}, respelt.start) AS time,
    coalesce(respelt.seconds, 0) AS seconds,
    coalesce(report_id != '', false) AS has_report_id,
    hash(network_hash, if(has_report_id, hash(report_id), hash(time::DATE))) AS run,
    -- The report tells apps apart where it can, since an older release gave them no site.
    hash(run, if(has_report_id, url_hash, site_hash)) AS subject,
    if(measurement_uid != '', (hash(measurement_uid) >> 32)::UINTEGER, NULL) AS uid,
    (hash(reason) >> 48)::USMALLINT AS reason_hash,
    coalesce(stored.test_name != '', false) AS is_current,
    judgements.verdict, judgements.verdict AS outcome, judgements.mechanism,
    judgements.model_version, judgements.fingerprints_version,
    could_be_silence AND NOT coalesce(http_status BETWEEN 1 AND 999, false) AS silent,
    vantage_wanted AND target_wanted AS wanted,
    1::UINTEGER AS twin, false AS is_copy, false AS labelled
FROM stored
{lookups}
LEFT JOIN respelt ON respelt.file = stored.file AND respelt.text = stored.measurement_start_time;

DROP TABLE vantages;
DROP TABLE targets;
DROP TABLE judgements;
DROP TABLE respelt;
