-- One row for each signature in each blocked measurement. What was set aside is a probe's own trouble.
CREATE OR REPLACE TEMP TABLE signs AS
WITH blocked AS (
    SELECT id, country, site, network, mechanism, day, run, probe, selected,
        ((coalesce(epoch_ms(time), 0) // 1000) << 28) + (key >> 36)::BIGINT AS moment,
        -- After a time-out or a reset, the address is the site's own.
        if(mechanism::VARCHAR IN {forged}, address, NULL) AS address,
        certificate_issuer, redirect_host, page_template, fingerprint, layer
    FROM (FROM context WHERE outcome = 'blocked') JOIN (
        SELECT id, address, certificate_issuer, redirect_host, page_template, fingerprint,
            split_part(rule, '.', 1) AS layer
        FROM stored WHERE coalesce(address, certificate_issuer, redirect_host, page_template) IS NOT NULL AND verdict != 'ok'
    ) USING (id)
)
SELECT * EXCLUDE (fingerprint, layer),
    -- A row names one fingerprint, and its rule tells what that matched.
    if(CASE layer
        WHEN 'dns' THEN kind = 'address'
        WHEN 'tls' THEN kind = 'certificate_issuer'
        WHEN 'page' THEN kind IN ('redirect_host', 'page_template')
        WHEN 'redirect' THEN kind = 'redirect_host'
        ELSE true
    END, nullif(fingerprint, ''), NULL) AS known
FROM blocked UNPIVOT (value FOR kind IN (address, certificate_issuer, redirect_host, page_template))
WHERE value != '';
