-- cluster-admin, and each ClusterRole with a rule for every verb on every resource of every group.
admin_roles AS (
  SELECT cluster, role FROM rbac WHERE role = 'ClusterRole/cluster-admin'
  UNION
  SELECT cluster, kind || '/' || name
  FROM rbac,
    json_each(rules) AS rule -- sqlite
    jsonb_array_elements(rules) AS rule -- postgres
  WHERE kind = 'ClusterRole'
    AND rule.type = 'object' -- sqlite
    AND rule.value ->> 'verbs' LIKE '%"*"%'
    AND rule.value ->> 'apiGroups' LIKE '%"*"%'
    AND rule.value ->> 'resources' LIKE '%"*"%'
    AND coalesce(rule.value ->> 'resourceNames', '[]') = '[]'
),
bound AS (
  SELECT cluster, subject.value AS subject, role, name AS binding
  FROM rbac JOIN admin_roles USING (cluster, role),
    json_each(subjects) AS subject -- sqlite
    jsonb_array_elements_text(subjects) AS subject -- postgres
  WHERE kind = 'ClusterRoleBinding'
),
-- `namespace` is that of a ServiceAccount, or of the group of all in one namespace.
answer AS (
  SELECT DISTINCT cluster, subject,
    CASE WHEN substr(subject, 1, 29) = 'Group/system:serviceaccounts:' THEN substr(subject, 30)
      WHEN subject LIKE 'User/system:serviceaccount:%:%'
      THEN substr(subject, 28, instr(substr(subject, 28), ':') - 1) -- sqlite
      THEN split_part(subject, ':', 3) -- postgres
      WHEN subject LIKE 'ServiceAccount/%/%'
      THEN substr(subject, 16, instr(substr(subject, 16), '/') - 1) -- sqlite
      THEN split_part(subject, '/', 2) -- postgres
    END AS namespace,
    role, binding
  FROM bound
)
