-- A limit of 0 is none. A row without `labels` is from a profile that did not collect limits.
limits AS (
  SELECT cluster, namespace, workload, template, container, role,
    CASE WHEN kind = 'Pod' THEN 1 ELSE 0 END AS is_pod,
    max(CASE WHEN substr(ltrim(cpu_limit, '0.'), 1, 1) BETWEEN '1' AND '9' THEN 0 ELSE 1 END) AS lacks_cpu,
    max(CASE WHEN substr(ltrim(memory_limit, '0.'), 1, 1) BETWEEN '1' AND '9' THEN 0 ELSE 1 END) AS lacks_memory
  FROM templated
  WHERE role IN ('app', 'init', 'sidecar') AND labels IS NOT NULL
  GROUP BY 1, 2, 3, 4, 5, 6, 7
),
-- Where there are Pods they count, and not the template: a LimitRange gives its defaults to Pods.
ranked AS (
  SELECT *, max(is_pod) OVER (PARTITION BY cluster, namespace, workload, template, container) AS has_pods
  FROM limits
),
answer AS (
  SELECT DISTINCT cluster, namespace, workload, team, container, role,
    CASE WHEN lacks_memory = 0 THEN 'cpu' WHEN lacks_cpu = 0 THEN 'memory' ELSE 'cpu, memory' END AS missing
  FROM ranked JOIN teams USING (cluster, namespace, workload)
  WHERE is_pod = has_pods AND lacks_cpu + lacks_memory > 0
)
