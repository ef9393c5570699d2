-- An image without a tag has the tag `latest`. Pods count too, for the containers that are injected.
floating AS (
  SELECT DISTINCT cluster, namespace, workload, container, image
  FROM containers_containers
  WHERE (tag = 'latest' OR image LIKE '%:latest' OR image LIKE '%:')
    AND image NOT LIKE '%@%' AND role <> 'ephemeral'
),
answer AS (
  SELECT cluster, namespace, workload, team, container, image
  FROM floating JOIN teams USING (cluster, namespace, workload)
)
