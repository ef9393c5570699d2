-- Each workload with its team, or else with that of its Pods.
teams AS (
  SELECT cluster, namespace, workload,
    coalesce(min(own_team), min(owned_team)) AS team -- sqlite
    coalesce(min(own_team COLLATE "C"), min(owned_team COLLATE "C")) AS team -- postgres
  FROM (
    SELECT cluster, namespace, kind || '/' || name AS workload, team AS own_team, CAST(NULL AS text) AS owned_team
    FROM containers WHERE owner IS NULL OR substr(owner, 1, 5) = 'Node/'
    UNION ALL
    SELECT cluster, namespace, workload, NULL, team
    FROM containers_containers WHERE owner IS NOT NULL AND position = 1
  ) AS members
  GROUP BY cluster, namespace, workload
),
