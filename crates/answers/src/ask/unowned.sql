answer AS (
  SELECT cluster, namespace, workload, team FROM teams WHERE team IS NULL
)
