# It needs Kubernetes 1.35, KubeRay 1.6, and a Secret named `irisgrid`. See docs/deployment.md.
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
    # It needs pods that never restart: KubeRay replaces one whose Ray has ended.
    version: v2
    idleTimeoutSeconds: 120
    envFrom: &settings
      - configMapRef: {name: irisgrid}
      - secretRef: {name: irisgrid}
    securityContext: &unprivileged
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
  headGroupSpec:
    rayStartParams:
      node-ip-address: $POD_IP
      # Ray's messages are small, and shards keep their sketches outside its object store.
      object-store-memory: &object-store "268435456"
      num-cpus: "0"
      include-dashboard: "false"
      disable-usage-stats: "true"
    template:
      spec:
        restartPolicy: Never
        securityContext: &user
          runAsNonRoot: true
          runAsUser: 1000
          runAsGroup: 1000
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray
            image: &image irisgrid:0.2.0
            envFrom: *settings
            env:
              - &pod-ip {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            securityContext: &read-only {<<: *unprivileged, readOnlyRootFilesystem: true}
            volumeMounts: &tmp-mount [{name: tmp, mountPath: /tmp}]
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 2Gi}
        volumes: &tmp-volume [{name: tmp, emptyDir: {}}]
  workerGroupSpecs:
    - groupName: shards
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams:
        node-ip-address: $POD_IP
        object-store-memory: *object-store
        resources: '"{\"shards\": 1}"'
      template:
        metadata:
          labels: {irisgrid/role: scheduler}
        spec:
          restartPolicy: Never
          # The scheduler finds its Ray node in the list of processes, and reaches it through /tmp.
          shareProcessNamespace: true
          terminationGracePeriodSeconds: 120
          securityContext: *user
          containers:
            - name: ray
              image: *image
              envFrom: *settings
              env: [*pod-ip]
              securityContext: *read-only
              volumeMounts: *tmp-mount
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
            - name: scheduler
              image: *image
              # Unlike Ray, it starts again in the same pod.
              restartPolicy: Always
              args: [serve, $(GALLERY), --ray, "irisgrid-head-svc:6379", --node, $(POD_IP),
                     --http, "0.0.0.0:8000"]
              envFrom: *settings
              env:
                - *pod-ip
                - name: RAY_AUTH_TOKEN
                  valueFrom: {secretKeyRef: {name: irisgrid, key: auth_token}}
              securityContext: *read-only
              volumeMounts: *tmp-mount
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
          volumes: *tmp-volume
    - groupName: oracles
      replicas: 0
      minReplicas: 0
      maxReplicas: 20
      rayStartParams:
        node-ip-address: $POD_IP
        object-store-memory: *object-store
      template:
        spec:
          restartPolicy: Never
          securityContext: *user
          containers:
            - name: ray
              image: *image
              envFrom: *settings
              env: [*pod-ip]
              securityContext: *read-only
              volumeMounts: *tmp-mount
              resources:
                requests: {cpu: "4", memory: 4Gi}
                limits: {cpu: "4", memory: 4Gi}
          volumes: *tmp-volume
