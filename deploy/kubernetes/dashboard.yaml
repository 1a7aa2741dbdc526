apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-iforest-dashboard
spec:
  replicas: 1
  selector:
    matchLabels: {app: stream-iforest-dashboard}
  template:
    metadata:
      labels: {app: stream-iforest-dashboard}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: dashboard
          image: stream-iforest:0.2.0
          args: [dashboard, --config, /etc/stream-iforest/settings.yaml, --listen, "0.0.0.0:8464"]
          envFrom: [{secretRef: {name: stream-iforest}}]
          ports: [{name: http, containerPort: 8464}]
          readinessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {cpu: "1", memory: 512Mi}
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
---
apiVersion: v1
kind: Service
metadata:
  name: stream-iforest-dashboard
spec:
  selector: {app: stream-iforest-dashboard}
  ports: [{name: http, port: 8464}]
