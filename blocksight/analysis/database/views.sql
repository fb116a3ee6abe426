CREATE VIEW all_columns AS
SELECT *, time::DATE AS day, hash(subject, time, twin) AS key,
    coalesce(device, hash(country, network, resolver, date_trunc('hour', time))) AS probe,
    coalesce(epoch_ms(time) // 600000, -1)::INTEGER AS slot,
    wanted AND coalesce({in_period}, false) AS selected
FROM measurements;

CREATE VIEW context AS
SELECT * EXCLUDE (file, seconds, received, subject, uid, reason_hash, release, wanted, twin) FROM all_columns;

CREATE VIEW results AS FROM context WHERE selected;
