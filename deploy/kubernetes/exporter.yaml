apiVersion: apps/v1
kind: Deployment
metadata:
  name: actionmine-metrics
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: actionmine-metrics
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: actionmine
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
      containers:
        - name: metrics
          image: actionmine
          command: [actionmine, metrics, --host, 0.0.0.0, --port, "9470"]
          envFrom:
            - secretRef:
                name: actionmine-s3
          env:
            - name: ACTIONMINE_CONFIG
              value: /etc/actionmine/actionmine.toml
          ports:
            - {name: metrics, containerPort: 9470}
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: settings, mountPath: /etc/actionmine, readOnly: true}
      volumes:
        - name: settings
          configMap:
            name: actionmine-settings
---
apiVersion: v1
kind: Service
metadata:
  name: actionmine-metrics
spec:
  selector:
    app.kubernetes.io/name: actionmine-metrics
  ports:
    - {name: metrics, port: 9470, targetPort: metrics}
