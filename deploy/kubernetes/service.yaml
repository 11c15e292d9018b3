apiVersion: v1
kind: ConfigMap
metadata:
  name: irisgrid
data:
  GALLERY: postgresql://irisgrid@postgres/irisgrid
  IRISGRID_REDIS: redis://redis:6379
  # The containers can write only to /tmp.
  NUMBA_CACHE_DIR: /tmp/kernels
  MPLCONFIGDIR: /tmp/matplotlib
  XDG_STATE_HOME: /tmp/state
  # What `irisgrid node` sets on plain machines.
  RAY_USAGE_STATS_ENABLED: "0"
  RAY_USAGE_STATS_REPORT_URL: http://127.0.0.1:9/
  RAY_ENABLE_UV_RUN_RUNTIME_ENV: "0"
  RAY_idle_worker_killing_time_threshold_ms: "3600000"
  RAY_task_events_report_interval_ms: "0"
  RAY_gcs_rpc_server_reconnect_timeout_s: "15"
  RAY_health_check_initial_delay_ms: "1000"
  RAY_health_check_period_ms: "500"
  RAY_health_check_timeout_ms: "1000"
  RAY_health_check_failure_threshold: "3"
---
apiVersion: v1
kind: Service
metadata:
  name: irisgrid-http
spec:
  selector: {irisgrid/role: scheduler}
  ports: [{name: http, port: 80, targetPort: http}]
