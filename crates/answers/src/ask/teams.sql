-- Each workload with its team, or else with that of what it owns; Pods count last.
teams AS (
  SELECT cluster, namespace, workload,
    substr(min(rank || team), 2) AS team -- sqlite
    substr(min((rank || team) COLLATE "C"), 2) COLLATE "default" AS team -- postgres
  FROM (
    SELECT cluster, namespace, kind || '/' || name AS workload, '1' AS rank, team
    FROM containers WHERE owner IS NULL OR substr(owner, 1, 5) = 'Node/'
    UNION ALL
    SELECT cluster, namespace, workload, CASE kind WHEN 'Pod' THEN '3' ELSE '2' END, team
    FROM containers_containers WHERE owner IS NOT NULL AND position = 1
  ) AS members
  GROUP BY cluster, namespace, workload
),
