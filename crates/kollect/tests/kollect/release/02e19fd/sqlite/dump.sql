PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE IF NOT EXISTS "inventory_items" (
  inventory_namespace TEXT NOT NULL,
  inventory_name TEXT NOT NULL,
  target_name TEXT NOT NULL,
  source_uid TEXT NOT NULL,
  cluster TEXT NOT NULL DEFAULT '',
  resource_namespace TEXT NOT NULL DEFAULT '',
  payload TEXT NOT NULL,
  exported_at TEXT NOT NULL,
  PRIMARY KEY (inventory_namespace, inventory_name, cluster, target_name, source_uid)
);
INSERT INTO inventory_items VALUES('default','all','apps','00000000-0000-4000-8000-000000000001','east','shop','{"targetNamespace":"default","targetName":"apps","namespace":"shop","name":"cart","group":"apps","version":"v1","kind":"Deployment","uid":"00000000-0000-4000-8000-000000000001","attributes":{"annotations":null,"image":"cart:2","replicas":2}}','2026-01-07T12:00:00.020827Z');
INSERT INTO inventory_items VALUES('default','all','apps','8d5527b5-1142-8e85-98e0-64d2b3ecd3ee','east','shop','{"targetNamespace":"default","targetName":"apps","namespace":"shop","name":"web","group":"apps","version":"v1","kind":"Deployment","uid":"8d5527b5-1142-8e85-98e0-64d2b3ecd3ee","attributes":{"annotations":{"owner":"Café \u003cweb\u003e \u0026 \"co\"","public":"no"},"image":"web:1","replicas":0}}','2026-01-06T12:00:00.191104Z');
INSERT INTO inventory_items VALUES('default','all','apps','00000000-0000-4000-8000-000000000003','east','shop','{"targetNamespace":"default","targetName":"apps","namespace":"shop","name":"pay","group":"apps","version":"v1","kind":"Deployment","uid":"00000000-0000-4000-8000-000000000003","attributes":{"annotations":null,"image":"pay:1","replicas":3}}','2026-01-07T12:00:00.020827Z');
CREATE TABLE IF NOT EXISTS "inventory_items_status" (
  inventory_namespace TEXT NOT NULL,
  inventory_name TEXT NOT NULL,
  cluster TEXT NOT NULL,
  target_name TEXT NOT NULL,
  writer TEXT NOT NULL,
  row_count INTEGER NOT NULL,
  state TEXT NOT NULL,
  last_contact TEXT,
  checked_at TEXT NOT NULL,
  check_interval_seconds REAL NOT NULL,
  PRIMARY KEY (inventory_namespace, inventory_name, cluster, target_name)
);
INSERT INTO inventory_items_status VALUES('default','all','east','apps','command-line',3,'Collecting','2026-01-07T12:00:00.020420Z','2026-01-07T12:00:00.020827Z',30.0);
CREATE TABLE IF NOT EXISTS "inventory_items_history" (
  inventory_namespace TEXT NOT NULL,
  inventory_name TEXT NOT NULL,
  target_name TEXT NOT NULL,
  source_uid TEXT NOT NULL,
  cluster TEXT NOT NULL,
  resource_namespace TEXT NOT NULL,
  payload TEXT NOT NULL,
  valid_from TEXT NOT NULL,
  valid_to TEXT,
  version_id INTEGER PRIMARY KEY AUTOINCREMENT
);
INSERT INTO inventory_items_history VALUES('default','all','apps','00000000-0000-4000-8000-000000000001','east','shop','{"targetNamespace":"default","targetName":"apps","namespace":"shop","name":"cart","group":"apps","version":"v1","kind":"Deployment","uid":"00000000-0000-4000-8000-000000000001","attributes":{"annotations":null,"image":"cart:1","replicas":2}}','2026-01-06T12:00:00.191104Z','2026-01-07T12:00:00.020827Z',1);
INSERT INTO inventory_items_history VALUES('default','all','apps','00000000-0000-4000-8000-000000000002','east','shop','{"targetNamespace":"default","targetName":"apps","namespace":"shop","name":"old","group":"apps","version":"v1","kind":"Deployment","uid":"00000000-0000-4000-8000-000000000002","attributes":{"annotations":null,"image":"old:1","replicas":1}}','2026-01-06T12:00:00.191104Z','2026-01-07T12:00:00.020827Z',2);
INSERT INTO inventory_items_history VALUES('default','all','apps','8d5527b5-1142-8e85-98e0-64d2b3ecd3ee','east','shop','{"targetNamespace":"default","targetName":"apps","namespace":"shop","name":"web","group":"apps","version":"v1","kind":"Deployment","uid":"8d5527b5-1142-8e85-98e0-64d2b3ecd3ee","attributes":{"annotations":{"owner":"Café \u003cweb\u003e \u0026 \"co\"","public":"no"},"image":"web:1","replicas":0}}','2026-01-06T12:00:00.191104Z',NULL,3);
INSERT INTO inventory_items_history VALUES('default','all','apps','00000000-0000-4000-8000-000000000001','east','shop','{"targetNamespace":"default","targetName":"apps","namespace":"shop","name":"cart","group":"apps","version":"v1","kind":"Deployment","uid":"00000000-0000-4000-8000-000000000001","attributes":{"annotations":null,"image":"cart:2","replicas":2}}','2026-01-07T12:00:00.020827Z',NULL,4);
INSERT INTO inventory_items_history VALUES('default','all','apps','00000000-0000-4000-8000-000000000003','east','shop','{"targetNamespace":"default","targetName":"apps","namespace":"shop","name":"pay","group":"apps","version":"v1","kind":"Deployment","uid":"00000000-0000-4000-8000-000000000003","attributes":{"annotations":null,"image":"pay:1","replicas":3}}','2026-01-07T12:00:00.020827Z',NULL,5);
PRAGMA writable_schema=ON;
CREATE TABLE IF NOT EXISTS sqlite_sequence(name,seq);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('inventory_items_history',5);
CREATE VIEW "inventory_items_v_apps" AS /* Kept by Kollect: {"target":"apps","columns":[{"name":"image","attribute":"image","type":"string"},{"name":"replicas","attribute":"replicas","type":"int"},{"name":"annotations","attribute":"annotations","type":"map"}]} */
SELECT cluster, inventory_namespace, inventory_name,
  coalesce(json_extract(payload, '$.group'), '') AS api_group,
  json_extract(payload, '$.kind') AS kind,
  json_extract(payload, '$.namespace') AS namespace,
  json_extract(payload, '$.name') AS name,
  source_uid AS uid, exported_at,
  CASE WHEN json_type(payload, '$.attributes."image"') = 'text' THEN json_extract(payload, '$.attributes."image"') END AS "image",
  CASE WHEN json_type(payload, '$.attributes."replicas"') = 'integer' AND typeof(json_extract(payload, '$.attributes."replicas"')) = 'integer' THEN json_extract(payload, '$.attributes."replicas"') END AS "replicas",
  CASE WHEN json_type(payload, '$.attributes."annotations"') = 'object' THEN json_extract(payload, '$.attributes."annotations"') END AS "annotations"
FROM "inventory_items" WHERE target_name = 'apps';
CREATE VIEW "inventory_items_history_v_apps" AS /* Kept by Kollect: {"target":"apps","columns":[{"name":"image","attribute":"image","type":"string"},{"name":"replicas","attribute":"replicas","type":"int"},{"name":"annotations","attribute":"annotations","type":"map"}]} */
SELECT cluster, inventory_namespace, inventory_name,
  coalesce(json_extract(payload, '$.group'), '') AS api_group,
  json_extract(payload, '$.kind') AS kind,
  json_extract(payload, '$.namespace') AS namespace,
  json_extract(payload, '$.name') AS name,
  source_uid AS uid, valid_from, valid_to,
  CASE WHEN json_type(payload, '$.attributes."image"') = 'text' THEN json_extract(payload, '$.attributes."image"') END AS "image",
  CASE WHEN json_type(payload, '$.attributes."replicas"') = 'integer' AND typeof(json_extract(payload, '$.attributes."replicas"')) = 'integer' THEN json_extract(payload, '$.attributes."replicas"') END AS "replicas",
  CASE WHEN json_type(payload, '$.attributes."annotations"') = 'object' THEN json_extract(payload, '$.attributes."annotations"') END AS "annotations"
FROM "inventory_items_history" WHERE target_name = 'apps';
CREATE INDEX "inventory_items_history_key" ON "inventory_items_history" (inventory_namespace, inventory_name, cluster, target_name, source_uid, valid_to);
PRAGMA writable_schema=OFF;
COMMIT;
