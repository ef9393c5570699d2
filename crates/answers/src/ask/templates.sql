-- Each container with the object whose template it is from. An operator's workload may have several.
templated AS (
  SELECT own.*,
    CASE WHEN kind = 'Pod' THEN coalesce(link.above, own.owner, '') ELSE kind || '/' || name END AS template
  FROM containers_containers AS own LEFT JOIN (
    SELECT DISTINCT cluster, namespace, kind || '/' || name AS owner, owner AS above
    FROM containers WHERE containers IS NULL
  ) AS link USING (cluster, namespace, owner)
),
