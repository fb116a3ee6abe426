-- One narrow row for each stored row. Names are ENUMs, and long ids are hashes.

-- A release that wrote no `run_id` may have classified the same measurements as one that does.
CREATE TABLE named_runs AS
SELECT hash(report_id) AS report, min(run_id) AS run_id FROM stored
WHERE run_id != '' AND report_id IN (SELECT report_id FROM stored WHERE run_id IS NULL AND report_id != '')
GROUP BY ALL;

CREATE TABLE measurements AS
SELECT
    id, stored.file, country, network, network_name, resolver, site, url, targets.test_name, is_app,
    coalesce({plain_time}, respelt.start) AS time,
    coalesce(respelt.seconds, 0) AS seconds,
    if({received} < time, {received}, NULL) AS received,
    coalesce(stored.run_id != '' OR report_id != '', false) AS has_run,
    hash(network_hash, if(
        has_run, hash(coalesce(nullif(stored.run_id, ''), named_runs.run_id, report_id)), hash(time::DATE)
    )) AS run,
    if(probe_key != '', (hash(probe_key) >> 32)::UINTEGER, NULL) AS device,
    -- The run tells apps apart where it can, since an older release gave them no site.
    hash(run, if(has_run, url_hash, site_hash)) AS subject,
    if(measurement_uid != '', (hash(measurement_uid) >> 32)::UINTEGER, NULL) AS uid,
    (hash(reason) >> 48)::USMALLINT AS reason_hash,
    coalesce(stored.test_name != '', false)::TINYINT + coalesce(stored.run_id != '', false)::TINYINT AS release,
    {from_ooni} AS from_ooni,
    judgements.verdict, judgements.verdict AS outcome, judgements.mechanism,
    judgements.failure, judgements.rule, judgements.extent,
    judgements.model_version, judgements.fingerprints_version,
    could_be_silence AND NOT coalesce(http_status BETWEEN 1 AND 999, false) AS silent,
    if(
        could_be_portal AND stored.fingerprint IS NULL AND coalesce(certificate_issuer, address) IS NOT NULL,
        (hash(coalesce(certificate_issuer, address)) >> 32)::UINTEGER,
        NULL
    ) AS impostor,
    lacks_proof AND silent AND NOT is_app AS unproven,
    vantage_wanted AND target_wanted AS wanted,
    1::UINTEGER AS twin, false AS is_copy, false AS labelled
FROM stored
{lookups}
LEFT JOIN named_runs ON named_runs.report = hash(stored.report_id)
LEFT JOIN respelt ON respelt.file = stored.file AND respelt.text = stored.measurement_start_time;

DROP TABLE named_runs;
DROP TABLE vantages;
DROP TABLE targets;
DROP TABLE judgements;
DROP TABLE respelt;
