# It needs the KubeRay operator, and a Secret named `irisgrid`. See docs/deployment.md.
# A scheduler must share a machine with a Ray node, so each shard pod runs one beside Ray.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: irisgrid
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token, secretName: irisgrid}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 120
    envFrom: &settings
      - configMapRef: {name: irisgrid}
      - secretRef: {name: irisgrid}
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      include-dashboard: "false"
      disable-usage-stats: "true"
    template:
      spec:
        containers:
          - name: ray
            image: &image irisgrid:0.1.0
            envFrom: *settings
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 2Gi}
  workerGroupSpecs:
    - groupName: shards
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams:
        resources: '"{\"shards\": 1}"'
      template:
        metadata:
          labels: {irisgrid/role: scheduler}
        spec:
          terminationGracePeriodSeconds: 120
          containers:
            - name: ray
              image: *image
              envFrom: *settings
              volumeMounts: &shared [{name: ray-session, mountPath: /tmp/ray}]
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
            - name: scheduler
              image: *image
              args: [serve, $(GALLERY), --ray, "irisgrid-head-svc:6379", --http, "0.0.0.0:8000"]
              envFrom: *settings
              env:
                - name: RAY_AUTH_TOKEN
                  valueFrom: {secretKeyRef: {name: irisgrid, key: auth_token}}
              volumeMounts: *shared
              ports: [{name: http, containerPort: 8000, protocol: TCP}]
              startupProbe:
                httpGet: {path: /healthz, port: http}
                failureThreshold: 60
              livenessProbe:
                httpGet: {path: /healthz, port: http}
                timeoutSeconds: 10
              readinessProbe:
                httpGet: {path: /readyz, port: http}
                timeoutSeconds: 10
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 6Gi}
          volumes: [{name: ray-session, emptyDir: {}}]
    - groupName: oracles
      replicas: 0
      minReplicas: 0
      maxReplicas: 20
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray
              image: *image
              envFrom: *settings
              resources:
                requests: {cpu: "4", memory: 4Gi}
                limits: {cpu: "4", memory: 4Gi}
