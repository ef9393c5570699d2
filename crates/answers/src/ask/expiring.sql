answer AS (
  SELECT DISTINCT cluster, namespace, name AS certificate, team,
    strftime('%Y-%m-%dT%H:%M:%SZ', expires) AS expires, -- sqlite
    CASE WHEN julianday(expires) < julianday({time}) THEN 'yes' ELSE 'no' END AS expired, -- sqlite
    to_char(expires AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS expires, -- postgres
    CASE WHEN expires < timestamptz {time} THEN 'yes' ELSE 'no' END AS expired, -- postgres
    CASE WHEN ready THEN 'yes' ELSE 'no' END AS ready,
    issuer, dns_names
  FROM certificates
  WHERE julianday(expires) <= julianday({time}, '+30 days') -- sqlite
  WHERE expires <= timestamptz {time} + 30 * interval '24 hours' -- postgres
)
