apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-iforest
spec:
  selector:
    matchLabels: {app: stream-iforest}
  template:
    metadata:
      labels: {app: stream-iforest}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 20
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: detector
          image: stream-iforest:0.2.0
          args: [run, --config, /etc/stream-iforest/settings.yaml]
          envFrom: [{secretRef: {name: stream-iforest}}]
          ports: [{name: metrics, containerPort: 9464}]
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {cpu: "1", memory: 1536Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/stream-iforest, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: stream-iforest}}
        - {name: scratch, emptyDir: {sizeLimit: 256Mi}}
