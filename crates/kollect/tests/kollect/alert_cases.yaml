# For `promtool test rules`. In each case all is well for twenty minutes, and then it is not.
rule_files: [../../../../charts/kollect/files/alerts.yaml]
tests:
  - name: a target is partial and then stale
    interval: 1m
    input_series:
      - series: 'kollect_target_coverage{namespace="k", target_namespace="a", target="apps", state="current"}'
        values: 1x20 stale
      - series: 'kollect_target_coverage{namespace="k", target_namespace="a", target="apps", state="partial"}'
        values: _x21 1x20 stale
      - series: 'kollect_target_coverage{namespace="k", target_namespace="a", target="apps", state="stale"}'
        values: _x42 1x20
    alert_rule_test:
      - {alertname: KollectClusterNotWhole, eval_time: 19m, exp_alerts: []}
      - alertname: KollectClusterNotWhole
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: k}
            exp_annotations:
              summary: Answers about this cluster are not whole. The conditions of its targets and inventories say why.
  - name: a first list ends, and later a sink is stale although its target is current
    interval: 1m
    input_series:
      - series: 'kollect_target_coverage{target_namespace="a", target="apps", state="failed"}'
        values: _x10 1x5 stale
      - series: 'kollect_target_coverage{target_namespace="a", target="apps", state="current"}'
        values: _x16 1x45
      - series: 'kollect_binding_coverage{inventory_namespace="a", inventory="all", sink="database/pg", state="stale"}'
        values: _x21 1x40
    alert_rule_test:
      - {alertname: KollectClusterNotWhole, eval_time: 15m, exp_alerts: []}
      - {alertname: KollectClusterNotWhole, eval_time: 30m, exp_alerts: []}
      - alertname: KollectClusterNotWhole
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Answers about this cluster are not whole. The conditions of its targets and inventories say why.
  - name: a target fails, for one reason and then another, beside a suspended one
    interval: 1m
    input_series:
      - series: 'kollect_target_state{target_namespace="a", target="apps", state="Collecting"}'
        values: 1x20 stale
      - series: 'kollect_target_state{target_namespace="a", target="apps", state="ProfileNotFound"}'
        values: _x21 1x27 stale
      - series: 'kollect_target_state{target_namespace="a", target="apps", state="ScopeForbidden"}'
        values: _x49 1x10
      - series: 'kollect_target_state{target_namespace="a", target="paused", state="Suspended"}'
        values: 1x60
    alert_rule_test:
      - {alertname: KollectTargetDegraded, eval_time: 19m, exp_alerts: []}
      - alertname: KollectTargetDegraded
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: a, target: apps}
            exp_annotations:
              summary: Target apps is failing. Its Degraded condition says why.
  - name: a list does not end
    interval: 1m
    input_series:
      - series: 'kollect_target_state{target_namespace="a", target="apps", state="Listing"}'
        values: _x15 1x45
    alert_rule_test:
      - {alertname: KollectTargetListingSlow, eval_time: 19m, exp_alerts: []}
      - {alertname: KollectTargetDegraded, eval_time: 50m, exp_alerts: []}
      - alertname: KollectTargetListingSlow
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: a, target: apps}
            exp_annotations:
              summary: Target apps has been listing for over 15 minutes.
  - name: a sink goes missing beside a suspended inventory
    interval: 1m
    input_series:
      - series: 'kollect_binding_state{inventory_namespace="a", inventory="all", sink="database/pg", state="Synced"}'
        values: 1x20 stale
      - series: 'kollect_binding_state{inventory_namespace="a", inventory="all", sink="database/pg", state="SinkNotFound"}'
        values: _x21 1x40
      - series: 'kollect_binding_state{inventory_namespace="a", inventory="paused", sink="database/pg", state="Suspended"}'
        values: 1x60
    alert_rule_test:
      - {alertname: KollectSinkDegraded, eval_time: 19m, exp_alerts: []}
      - alertname: KollectSinkDegraded
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, inventory_namespace: a, inventory: all, sink: database/pg}
            exp_annotations:
              summary: Inventory all cannot export to database/pg. Its status.sinkExports says why.
  - name: status cannot be written
    interval: 1m
    input_series:
      - series: 'kollect_resource_write_errors_total{kind="KollectTarget"}'
        values: 0x20 1+1x40
    alert_rule_test:
      - {alertname: KollectResourceWriteErrors, eval_time: 19m, exp_alerts: []}
      - alertname: KollectResourceWriteErrors
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, kind: KollectTarget}
            exp_annotations:
              summary: The operator cannot update a KollectTarget. Its log says why.
  - name: a gate blocks exports
    interval: 1m
    input_series:
      - series: 'kollect_sink_errors_total{reason="spill_required"}'
        values: 0x20 1+1x40
    alert_rule_test:
      - {alertname: KollectSinkExportErrors, eval_time: 19m, exp_alerts: []}
      - alertname: KollectSinkExportErrors
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, reason: spill_required}
            exp_annotations:
              summary: Exports fail or are too large (spill_required).
  - name: probes fail
    interval: 1m
    input_series:
      - series: 'kollect_sink_connection_test_total{type="git", result="success"}'
        values: 0+1x60
      - series: 'kollect_sink_connection_test_total{type="git", result="failure"}'
        values: 0x20 1+1x40
    alert_rule_test:
      - {alertname: KollectSinkConnectionTestFailures, eval_time: 19m, exp_alerts: []}
      - alertname: KollectSinkConnectionTestFailures
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, type: git}
            exp_annotations:
              summary: A git sink fails its connection test.
  - name: exports become slow
    interval: 1m
    input_series:
      - series: 'kollect_export_duration_seconds_bucket{le="10"}'
        values: 0+1x20 20x40
      - series: 'kollect_export_duration_seconds_bucket{le="30"}'
        values: 0+1x60
      - series: 'kollect_export_duration_seconds_bucket{le="+Inf"}'
        values: 0+1x60
    alert_rule_test:
      - {alertname: KollectExportLatencyHigh, eval_time: 19m, exp_alerts: []}
      - alertname: KollectExportLatencyHigh
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than one export in twenty takes over 10 s.
  - name: a target loses contact beside a suspended one
    interval: 1m
    input_series:
      - series: 'kollect_target_last_contact_age_seconds{target_namespace="a", target="apps"}'
        values: 59x20 60+60x40
      - series: 'kollect_target_last_contact_age_seconds{target_namespace="a", target="paused"}'
        values: 0+60x60
      - series: 'kollect_target_state{target_namespace="a", target="paused", state="Suspended"}'
        values: 1x60
    alert_rule_test:
      - {alertname: KollectTargetStale, eval_time: 19m, exp_alerts: []}
      - alertname: KollectTargetStale
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: a, target: apps}
            exp_annotations:
              summary: The rows of target apps have not been confirmed for over 10 minutes.
  - name: a sink falls behind
    interval: 1m
    input_series:
      - series: 'kollect_binding_lag_seconds{inventory_namespace="a", inventory="all", sink="database/pg"}'
        values: 2x20 60+60x40
    alert_rule_test:
      - {alertname: KollectSinkBehind, eval_time: 19m, exp_alerts: []}
      - alertname: KollectSinkBehind
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, inventory_namespace: a, inventory: all, sink: database/pg}
            exp_annotations:
              summary: Sink database/pg is over 15 minutes behind inventory all.
  - name: a sink refuses a row
    interval: 1m
    input_series:
      - series: 'kollect_binding_refused_rows{inventory_namespace="a", inventory="all", sink="database/pg"}'
        values: 0x20 1x40
    alert_rule_test:
      - {alertname: KollectRowsRefused, eval_time: 19m, exp_alerts: []}
      - alertname: KollectRowsRefused
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, inventory_namespace: a, inventory: all, sink: database/pg}
            exp_annotations:
              summary: Sink database/pg refuses rows of inventory all.
  - name: the leader goes and the standby does not take over
    interval: 1m
    input_series:
      - series: 'leader_election_master_status{name="3274ac8a.kollect.dev", pod="a"}'
        values: 1x20 stale
      - series: 'leader_election_master_status{name="3274ac8a.kollect.dev", pod="b"}'
        values: 0x60
    alert_rule_test:
      - {alertname: KollectNoLeader, eval_time: 19m, exp_alerts: []}
      - alertname: KollectNoLeader
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No replica of the operator leads, or none can be scraped.
  - name: the operator is upgraded without its CRDs
    interval: 1m
    input_series:
      - series: 'kollect_outdated_crds'
        values: 0x20 3x40
    alert_rule_test:
      - {alertname: KollectCRDsOutdated, eval_time: 19m, exp_alerts: []}
      - alertname: KollectCRDsOutdated
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The installed CRDs are older than the operator. Apply those of its release.
