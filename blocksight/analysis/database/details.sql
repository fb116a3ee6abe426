CREATE VIEW details AS
SELECT id, report_id, measurement_uid, trim(input) AS input, measurement_start_time, probability,
    address, certificate_issuer, redirect_host, page_template, fingerprint,
    if(now != was, 'A label says ' || now || '. The classifier said ' || was || ': ', '')
        || coalesce(reason, '') AS reason
FROM stored LEFT JOIN corrections USING (id);
