images AS (
  SELECT cluster, namespace, workload, template, container, role, image, registry, repository, tag, digest,
    kind = 'Pod' AS is_pod, count(DISTINCT uid) AS pods
  FROM templated
  WHERE role <> 'ephemeral' AND {scope}
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
),
-- What runs, and whether its tag runs as another digest anywhere.
digests AS (
  SELECT *, min(digest) OVER same_tag <> max(digest) OVER same_tag AS has_several
  FROM images WHERE is_pod AND tag IS NOT NULL AND digest IS NOT NULL
  WINDOW same_tag AS (PARTITION BY registry, repository, tag)
),
-- Pods on an image that their template does not have. A tag that was resolved to a digest on
-- the way to the Pod is still that image.
outdated AS (
  SELECT cluster, namespace, workload, container, pod.image, pod.digest, pod.pods,
    min(asked.image) AS wanted -- sqlite
    min(asked.image COLLATE "C") AS wanted -- postgres
  FROM images AS pod JOIN images AS asked USING (cluster, namespace, workload, template, container, role)
  WHERE pod.is_pod AND NOT asked.is_pod
  GROUP BY 1, 2, 3, 4, 5, 6, 7, template
  HAVING count(CASE WHEN pod.image = asked.image
    OR pod.registry = asked.registry AND pod.repository = asked.repository
      AND CASE WHEN asked.digest IS NULL THEN coalesce(pod.tag, asked.tag) = asked.tag
        ELSE pod.digest = asked.digest END
    THEN 1 END) = 0
),
answer AS (
  SELECT cluster, namespace, workload, team, container, drift, image, wanted, sum(pods) AS pods, digest
  FROM (
    SELECT cluster, namespace, workload, container, 'image' AS drift, image, wanted, pods, digest
    FROM outdated
    UNION ALL
    SELECT cluster, namespace, workload, container, 'digest', image, NULL, pods, digest
    FROM digests WHERE has_several
  ) AS drifting JOIN teams USING (cluster, namespace, workload)
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 10
)
