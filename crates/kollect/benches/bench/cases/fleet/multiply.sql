-- Makes 100 clusters of the one that Kollect has exported, and spreads their rollouts evenly over
-- 30 days. Rows are stored in the order of their times, so the clusters' are mixed.
SET work_mem = '256MB';
CREATE TEMP TABLE exports AS SELECT time, rank() OVER (ORDER BY time) - 1 AS state
  FROM (SELECT DISTINCT valid_from AS time FROM inventory_items_history) AS times;
CREATE TEMP TABLE seed AS
  SELECT version_id AS id, source_uid, resource_namespace, payload::text AS item, began.state AS began,
    ended.state AS ended, substring(payload ->> 'name' FROM '[0-9]+')::bigint AS app
  FROM inventory_items_history JOIN exports AS began ON began.time = valid_from
    LEFT JOIN exports AS ended ON ended.time = valid_to;
CREATE INDEX ON seed (id);
CREATE TEMP TABLE clusters AS SELECT n, 'prod-' || lpad(n::text, 2, '0') AS label FROM generate_series(0, 99) AS n;
CREATE FUNCTION pg_temp.time_of(state bigint, app bigint, n int) RETURNS timestamptz STABLE RETURN
  now() - interval '30 days' + CASE state WHEN 0 THEN interval '0' ELSE
    interval '240 hours' * ((state - 1) / 2 + (app * 100 + n) * 7919 % 100000 / 100000.0)
    + interval '5 seconds' * ((state - 1) % 2) END;

-- The next export creates these again, as it does in the tables of an earlier release.
SELECT format('DROP INDEX %s', indexrelid::regclass) FROM pg_index JOIN pg_class ON oid = indrelid
  WHERE indexprs IS NOT NULL AND relname LIKE 'inventory%' \gexec
TRUNCATE inventory_items, inventory_items_history;
INSERT INTO inventory_items_history (inventory_namespace, inventory_name, target_name, source_uid,
  cluster, resource_namespace, payload, valid_from, valid_to)
SELECT 'kollect-system', 'containers', 'containers', uid, label, resource_namespace,
  replace(replace(item, source_uid, uid), 'HASH', left(md5(label || app), 9))::jsonb, valid_from, valid_to
FROM (SELECT id, label, pg_temp.time_of(began, app, n) AS valid_from, pg_temp.time_of(ended, app, n) AS valid_to
    FROM seed, clusters ORDER BY valid_from OFFSET 0) AS versions,
  LATERAL (SELECT *, md5(label || source_uid)::uuid::text AS uid FROM seed WHERE seed.id = versions.id OFFSET 0) AS one;
INSERT INTO inventory_items SELECT inventory_namespace, inventory_name, target_name, source_uid,
  cluster, resource_namespace, payload, valid_from FROM inventory_items_history WHERE valid_to IS NULL;

-- Each cluster is followed, and has a period of coverage per day. One transaction gives the status
-- and the open period the same confirmation, as a writer does.
BEGIN;
CREATE TEMP TABLE followed AS SELECT jsonb_build_object('state', 'current', 'intervalSeconds', 3600) AS coverage;
INSERT INTO inventory_items_status SELECT inventory_namespace, inventory_name, label, target_name, writer,
  row_count, state, now(), now(), 3600, source, process,
  followed.coverage || jsonb_build_object('confirmedAt', now()), now()
FROM inventory_items_status, clusters, followed;
INSERT INTO inventory_items_coverage_history
SELECT 'kollect-system', 'containers', label, 'containers', 'current', began + interval '1 day',
  coverage || jsonb_build_object('confirmedAt', began + interval '1 day', 'firstConfirmedAt', began, 'hasRows', true),
  began, CASE WHEN day > 1 THEN began + interval '1 day' END
FROM clusters, followed, generate_series(1, 31) AS day, LATERAL (SELECT now() - day * interval '1 day') AS it (began);
COMMIT;
DELETE FROM inventory_items_status WHERE cluster = 'seed';
DELETE FROM inventory_items_coverage_history WHERE cluster = 'seed';
