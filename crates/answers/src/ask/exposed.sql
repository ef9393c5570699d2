-- Each way in, once for each Service that it names. `namespace` is that of the Service.
entries AS MATERIALIZED (
  SELECT cluster, namespace AS entry_namespace, kind || '/' || name AS entry, team, hosts,
    namespace, backend.value AS service
  FROM ingresses
    LEFT JOIN json_each(ingresses.services) AS backend ON TRUE -- sqlite
    LEFT JOIN jsonb_array_elements_text(ingresses.services) AS backend ON TRUE -- postgres
  UNION ALL
  SELECT cluster, namespace, kind || '/' || name, team, hosts,
    coalesce(substr(backend.value, 1, instr(backend.value, '/') - 1), namespace), -- sqlite
    substr(backend.value, instr(backend.value, '/') + 1) -- sqlite
    coalesce(split_part(backend.value, '/', 1), namespace), split_part(backend.value, '/', 2) -- postgres
  FROM gateway_routes
    LEFT JOIN json_each(gateway_routes.services) AS backend ON TRUE -- sqlite
    LEFT JOIN jsonb_array_elements_text(gateway_routes.services) AS backend ON TRUE -- postgres
  UNION ALL
  SELECT cluster, namespace, kind || '/' || name, team, addresses, namespace, name
  FROM services WHERE type = 'LoadBalancer'
),
-- The labels that each of those Services asks for, and how many they are.
selectors AS MATERIALIZED (
  SELECT cluster, namespace, name AS service, label.key, label.value,
    count(*) OVER (PARTITION BY cluster, namespace, name) AS size
  FROM (
    SELECT DISTINCT cluster, namespace, name, selector FROM services
    WHERE type <> 'ExternalName'
      AND (cluster, namespace, name) IN (SELECT cluster, namespace, service FROM entries)
  ) AS backends,
    json_each(selector) AS label -- sqlite
    jsonb_each_text(selector) AS label -- postgres
),
-- The labels of each workload's Pods, and of its template for those that do not run.
carried AS MATERIALIZED (
  SELECT cluster, namespace, workload, labels, label.key, label.value
  FROM (
    SELECT DISTINCT cluster, namespace, workload,
      CASE WHEN kind = 'Pod' THEN labels ELSE pod_labels END AS labels
    FROM containers_containers
    WHERE position = 1 AND (cluster, namespace) IN (SELECT cluster, namespace FROM selectors)
  ) AS pods,
    json_each(labels) AS label -- sqlite
    jsonb_each_text(labels) AS label -- postgres
),
-- Redacted label values are all equal, so a selector with one may match too much.
selected AS (
  SELECT DISTINCT cluster, namespace, service, workload
  FROM carried JOIN selectors USING (cluster, namespace, key, value)
  GROUP BY cluster, namespace, service, workload, labels, size
  HAVING count(*) = size
),
answer AS (
  SELECT DISTINCT cluster, namespace, workload,
    CASE WHEN workload IS NULL THEN entries.team ELSE teams.team END AS team,
    service, entry, entry_namespace, hosts
  FROM entries
    LEFT JOIN selected USING (cluster, namespace, service)
    LEFT JOIN teams USING (cluster, namespace, workload)
)
